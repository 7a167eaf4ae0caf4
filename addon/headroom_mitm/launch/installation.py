"""`install` and `uninstall`: the service, and the settings that point clients at it.

The proxy comes up before any client's file is changed, and the files are put back before the proxy goes.
"""

import shutil
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from headroom_core.store.paths import state_folder
from headroom_mitm import files, options
from headroom_mitm.clients import KnownClient
from headroom_mitm.config import Config
from headroom_mitm.launch import background, processes, record, service, service_managers
from headroom_mitm.launch.client_settings import edits
from headroom_mitm.launch.client_settings.edits import INSTALLED, PendingEdit, SetValue
from headroom_mitm.launch.client_settings.source import Plan
from headroom_mitm.launch.command import Launch
from headroom_mitm.launch.processes import UserProcess
from headroom_mitm.launch.record import INSTALLED_USER, Installed, ProxyRecord, Running, Spec
from headroom_mitm.options import BadOption
from headroom_mitm.trust import proof, variables


class Installation:
    """What `install` is going to do on this machine. Profiles that were installed earlier stay so."""

    def __init__(self, config: Config, clients: Sequence[KnownClient], *, status_line: bool) -> None:
        if sys.platform == "win32":
            raise BadOption("On Windows nothing would start the proxy at login. Use `headroom run`.")
        self._config = config
        self._status_line = status_line
        self._earlier = earlier.profiles if (earlier := record.load()) else {}
        self._profiles = self._earlier | {str(client.folder): client.command for client in clients}
        self.launches = [Launch.of_profile(*profile) for profile in self._profiles.items()]
        self.manager = service_managers.available()
        self.warnings: list[str] = []
        config.settings  # noqa: B018 (a bad file of the user's has to stop us now)
        for launch in self.launches:
            variables.check_proxy(launch.network, launch.client)

    def preview(self) -> list[edits.FileEdit]:
        """The edits, with stand-ins for the values that are known only once the proxy runs."""
        plans = [
            self._plan(launch, "http://proxy", dict.fromkeys(variables.TRUST, "bundle")) for launch in self.launches
        ]
        return [draft.edit for plan in plans for draft in _drafts(plan)]

    def carry_out(self) -> ProxyRecord:
        """Start the service, edit the files, and try each client's route. What fails is taken back."""
        with background.changing(), ExitStack() as on_failure:
            on_failure.callback(service.revive)
            on_failure.callback(lambda: _take_back([each for each in self._profiles if each not in self._earlier]))
            found = self._start_proxy()
            running = background.ask(found, "describe", Running)
            if not running:
                raise BadOption(f"The proxy does not answer. See {record.log_file()}.")
            for launch in self.launches:
                mend(launch)
                plan = self._plan(launch, found.url(INSTALLED_USER), running.trust)
                for path, script in plan.scripts.items():
                    path.parent.mkdir(exist_ok=True)
                    files.write(path, script)
                INSTALLED.apply(_drafts(plan))
            service.write_removal_plan()
            for launch in self.launches:
                self._prove(launch)
            on_failure.pop_all()
        return found

    def _start_proxy(self) -> ProxyRecord:
        resolved = self._config.values | options.request_values(self._config.values)
        values = {name: resolved[name] for name in self._config.outside_files()}
        shell = Launch.of_client(None).shell
        from_settings = {
            name: value for each in self.launches for name, value in each.network.items() if shell.get(name) != value
        }
        spec = Spec.of(self._config, values, shell | from_settings)
        earlier = record.load()
        if not background.is_running():
            service.stop()  # The service manager may have the port.
        since = earlier.installed.since if earlier and earlier.installed else time.time()
        wanted = background.with_free_port(earlier, spec)
        wanted = replace(
            wanted, spec=spec, commands=background.worker_commands(), installed=Installed(since, self._profiles)
        )
        service.define(self.manager, wanted.port)
        running = background.ask(wanted, "describe", Running)
        if wanted != earlier or not running or not running.is_current or background.health(wanted)["trouble"]:
            background.bring_up(wanted, strictly=True)
        return wanted

    def _plan(self, launch: Launch, url: str, trust: Mapping[str, str]) -> Plan:
        """NO_PROXY is left to the user's shell, unless it would send a host past us."""
        assert launch.settings
        own = launch.network
        routes = variables.routes(url, self._config.hosts, own)
        if "HTTP_PROXY" not in routes and variables.exemptions(own).keys() <= variables.exemptions(routes).keys():
            routes = {name: value for name, value in routes.items() if name not in variables.NO_PROXY}
        return launch.settings.for_install(launch.start, routes, trust, own, self._status_line)

    def _prove(self, launch: Launch) -> None:
        fault = fault_of(launch)
        if fault and fault.is_ours:
            self._earlier.pop(str(launch.start.home), None)
            raise BadOption(f"{fault.text} The changes have been taken back. To leave a client out, name the others.")
        if fault:
            self.warnings.append(fault.text)


def fault_of(launch: Launch) -> proof.Fault | None:
    """Try a real connection, with the variables that the client has once all of its settings are read."""
    assert launch.client and launch.settings
    sources = list(launch.settings.sources(launch.start, lambda path: path.read_bytes() if path.exists() else None))
    actual = dict(launch.shell)
    for source in sources:
        if source.is_trusted:
            actual |= source.variables
    urls = [
        *map(actual.get, launch.client.base_url_variables),
        *(url for each in sources for url in each.base_urls.values()),
    ]
    url = next(filter(None, urls), launch.client.provider_url)
    return proof.attempt(launch.client, launch.start.home, url, actual, launch.network)


def uninstall(clients: Sequence[KnownClient]) -> list[UserProcess]:
    """Take back these clients' profiles, and return the processes for which a proxy stays although none is left."""
    with background.changing():
        found = record.load()
        commands = {client.command for client in clients}
        return _take_back(
            [folder for folder, command in (found.profiles if found else {}).items() if command in commands]
        )


def strays(launch: Launch) -> dict[Path, list[SetValue]]:
    """What an `install` that is not on our receipt has put in a client's files, as on another machine."""
    return launch.settings.strays(launch.start.home) if launch.settings else {}


def mend(launch: Launch) -> None:
    """Take that out."""
    for path, changes in strays(launch).items():
        if edit := INSTALLED.edit_of(path):
            INSTALLED.take_back(edit)
        edits.undo(path, changes)


def bypassing_daemons(found: ProxyRecord) -> Iterator[UserProcess]:
    """The daemons that were started before `install`, and so still have the settings of that time."""
    pointing_here = {process.pid for process in processes.users(found)}
    for process in processes.of_this_user():
        is_installed = process.client and str(process.client.folder_in(process.environment)) in found.profiles
        if process.is_daemon and is_installed and process.pid not in pointing_here:
            yield process


def _take_back(folders: Sequence[str]) -> list[UserProcess]:
    """With the last profile the service goes too. While clients point at its port, a proxy stays there, paused."""
    found = record.load()
    kept = {folder: command for folder, command in (found.profiles if found else {}).items() if folder not in folders}
    for edit in INSTALLED.made():
        if str(Path(edit.path).parent) not in kept:
            INSTALLED.take_back(edit)
    if found and found.installed and kept:
        replace(found, installed=replace(found.installed, profiles=kept)).save()
        service.write_removal_plan()
        return []
    if found and found.installed:
        found = replace(found, installed=Installed(found.installed.since, {}, found.installed.until or time.time()))
    users = processes.users(found) if found else []
    service.remove()
    background.stop()
    shutil.rmtree(state_folder() / "proxies", ignore_errors=True)  # Version 0.2's.
    if not found or not users:
        shutil.rmtree(record.folder(), ignore_errors=True)
        return []
    paused = replace(
        found,
        spec=replace(found.spec, values=found.spec.values | {"paused": True}),
        commands=background.worker_commands(),
    )
    paused.save()
    with suppress(BadOption):
        background.bring_up(paused, strictly=False)
    return users


def _drafts(plan: Plan) -> list[PendingEdit]:
    return [INSTALLED.draft(path, wanted) for path, wanted in plan.edits.items()]
