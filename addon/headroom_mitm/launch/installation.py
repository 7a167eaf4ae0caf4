"""`install` and `uninstall`: the service, and the settings that point Claude Code and Codex at it.

The proxy comes up before any client's file is changed, and the files are put back before the proxy goes.
"""

import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from headroom_mitm import files
from headroom_mitm.clients import CLAUDE_CODE, CODEX
from headroom_mitm.config import Config
from headroom_mitm.launch import background, processes, service_managers
from headroom_mitm.launch.client_settings import claude_code, codex, edits
from headroom_mitm.launch.command import Launch
from headroom_mitm.launch.instances import SERVICE, SUPERVISED, Address, Installed, Running, Spec, is_listening
from headroom_mitm.launch.processes import UserProcess
from headroom_mitm.launch.service_managers import ServiceManager
from headroom_mitm.options import BadOption
from headroom_mitm.trust import variables

USER = f"{variables.OWN_USER}installed"
START_TIMEOUT_S = 30
CODEX_CA_CONFLICT = (
    f"{CODEX.ca_variable} is set. It would keep Codex from trusting the proxy, and Codex's settings cannot override it."
)
CODEX_CA_FIX = f"Name that file in {variables.PYTHON_TRUST} instead, which Codex reads too."
UNRECORDED = "names a Headroom proxy that the state folder has no record of, so the client may be unable to connect."
UNRECORDED_FIX = "Delete the proxy and CA lines that `headroom install` put there."


class Installation:
    """What `install` is going to do on this machine."""

    def __init__(self, config: Config, *, status_line: bool) -> None:
        self._config = config
        self._status_line = status_line
        self._claude = Launch.of_client(CLAUDE_CODE).network
        self._codex = Launch.of_client(CODEX).network
        self.manager = service_managers.available()
        self.spec = Spec.of(config, self._shared_network())
        config.settings  # noqa: B018 (a bad file of the user's has to stop us now)

    def preview(self) -> list[edits.Edit]:
        """The edits, with stand-ins for the values that are known only once the proxy runs."""
        return [draft.edit for draft in self._drafts("http://proxy", dict.fromkeys(variables.TRUST, "bundle"))]

    def carry_out(self) -> Running:
        """Start the service and edit the files. If a first installation fails, nothing of it is left."""
        with background.lock(), ExitStack() as on_failure:
            if not SERVICE.is_installed:
                on_failure.callback(_remove, self.manager)
            running = self._start_proxy()
            address = SERVICE.read(Address)
            assert address
            url = address.url(USER)
            claude_code.write_script(_script(), self._for_claude(url, running.trust), self._claude)
            drafts = self._drafts(url, running.trust)
            paths = {draft.edit.path for draft in drafts}
            for edit in edits.INSTALLED.made():
                if edit.path not in paths:  # The client's folder has moved.
                    edits.INSTALLED.take_back(edit)
            edits.INSTALLED.apply(drafts)
            on_failure.pop_all()
        return running

    def _shared_network(self) -> dict[str, str]:
        if self._codex.get(CODEX.ca_variable):
            raise BadOption(f"{CODEX_CA_CONFLICT} {CODEX_CA_FIX}")
        proxies = {variables.proxy_in(network) for network in (self._claude, self._codex)} - {""}
        if len(proxies) > 1:
            raise BadOption("Claude Code and Codex are set to different proxies, and the service can use only one.")
        shell = Launch.of_client(None).shell
        from_settings = [(name, value) for own in (self._claude, self._codex) for name, value in own.items()]
        network = shell | {name: value for name, value in from_settings if shell.get(name) != value}
        variables.chained(network, 0)  # It raises for a proxy that cannot be chained.
        return network

    def _start_proxy(self) -> Running:
        """Have the proxy run as specified. If it does not come up, its earlier spec is put back."""
        earlier = [SERVICE.read(Spec), SERVICE.read(Installed)]
        since = time.time()
        if installed := SERVICE.read(Installed):
            since = installed.since
        address = SERVICE.read(Address)
        if address and not SERVICE.running() and is_listening(address.port):
            SERVICE.delete(Address)
        SERVICE.write(self.spec)
        SERVICE.write(Installed(since, Installed.values_of(self._config)))
        try:
            if self.manager:
                return _start_service(self.manager)
            return background.if_current(SERVICE) or background.start(SERVICE)
        except BaseException:
            for record in filter(None, earlier):
                SERVICE.write(record)
            raise

    def _drafts(self, url: str, trust: Mapping[str, str]) -> list[edits.Draft]:
        for_codex = self._routes(url, self._codex) | {variables.PYTHON_TRUST: trust[variables.PYTHON_TRUST]}
        wanted = claude_code.for_install(self._for_claude(url, trust), _script(), status_line=self._status_line)
        wanted |= codex.for_install(for_codex, self._codex)
        return [edits.INSTALLED.draft(path, values) for path, values in wanted.items()]

    def _for_claude(self, url: str, trust: Mapping[str, str]) -> dict[str, str]:
        # Its hooks and MCP servers inherit the proxy, and may call a provider from Python.
        names = (CLAUDE_CODE.ca_variable, variables.PYTHON_TRUST)
        return self._routes(url, self._claude) | {name: trust[name] for name in names}

    def _routes(self, url: str, own: Mapping[str, str]) -> dict[str, str]:
        """The proxy variables. NO_PROXY is left to the user's shell, unless it would send a host past us."""
        routes = variables.routes(url, self._config.hosts, own)
        theirs = {entry.strip() for name in variables.NO_PROXY for entry in own.get(name, "").split(",")}
        if "HTTP_PROXY" in routes or theirs - {"", *routes["NO_PROXY"].split(",")}:
            return routes
        return {name: value for name, value in routes.items() if name not in variables.NO_PROXY}


def uninstall() -> list[UserProcess]:
    """Take everything back, and return the clients that still point at the proxy.

    While there are any, a proxy stays on its port. It makes no new edits, and leaves when they have gone.
    """
    with background.lock():
        for edit in edits.INSTALLED.made():
            edits.INSTALLED.take_back(edit)
        installed = SERVICE.read(Installed)
        if installed and installed.until is None:
            SERVICE.write(msgspec.structs.replace(installed, until=time.time(), values={"paused": True}))
        users = SERVICE.users()
        manager = service_managers.available()
        if not SERVICE.read(Spec) or not SERVICE.is_in_use():
            _remove(manager)
            return []
        with suppress(BadOption):  # The service has to go even if nothing can take its place.
            background.start(SERVICE)
        _remove_service(manager)
        return users


def unrecorded() -> Iterator[str]:
    """The clients' files that name a background proxy, without a record from which that could be taken back.

    That is so after the state folder has been deleted or moved, and in a file that came from another machine.
    """
    for client in (CLAUDE_CODE, CODEX):
        for source in Launch.of_client(client).sources:
            if source.is_users and any(map(variables.is_background_proxy, source.variables.values())):
                yield source.name


def bypassing_daemons() -> Iterator[UserProcess]:
    """The daemons that were started before `install`, and so still have the settings of that time."""
    pointing_here = {process.pid for process in SERVICE.users()}
    for process in processes.of_this_user():
        # Claude Code's daemon only starts the jobs, and each job reads the settings for itself.
        if process.is_daemon and process.client is CODEX and process.pid not in pointing_here:
            yield process


def _start_service(manager: ServiceManager) -> Running:
    definition = manager.definition([*background.command(SERVICE), SUPERVISED], service_managers.folder_variables())
    before = SERVICE.read(Running)
    is_defined = manager.file.exists() and manager.file.read_bytes() == definition
    if is_defined and before and before.is_supervised and background.if_current(SERVICE):
        return before
    manager.file.parent.mkdir(parents=True, exist_ok=True)
    files.write(manager.file, definition, mode=0o644)
    manager.start()
    processes.wait_until(lambda: SERVICE.running() not in (None, before), START_TIMEOUT_S)
    running = background.if_current(SERVICE)
    if not running:
        raise BadOption(f"The service did not come up, so no client's settings were changed. See {SERVICE.log}.")
    return running


def _remove(manager: ServiceManager | None) -> None:
    for edit in edits.INSTALLED.made():
        edits.INSTALLED.take_back(edit)
    _remove_service(manager)
    SERVICE.stop()
    shutil.rmtree(SERVICE.folder, ignore_errors=True)


def _remove_service(manager: ServiceManager | None) -> None:
    # systemd's user manager may be out of reach, as under `su`, while its unit is still there.
    manager = manager or service_managers.Systemd()
    if manager.file.exists():
        manager.stop()
        manager.file.unlink()


def _script() -> Path:
    return SERVICE.folder / "environment.sh"
