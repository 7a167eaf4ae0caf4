"""What keeps a client from Headroom: the proxy's own trouble, a variable, a settings file or a daemon."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from headroom_mitm import hosts
from headroom_mitm.clients import CLIENTS, KnownClient
from headroom_mitm.hosts import Host
from headroom_mitm.launch import background, processes, record
from headroom_mitm.launch.command import Launch
from headroom_mitm.standby import control
from headroom_mitm.standby.networks import Network
from headroom_mitm.trust import variables


class Finding(NamedTuple):
    """The state of one thing. With a fix, it is a fault."""

    subject: str
    state: str
    fix: str = ""


def health() -> Iterator[Finding]:
    """How the background proxy is, by its own answer, if it runs or should."""
    found = record.load()
    if not found or not (found.profiles or background.is_running()):
        return
    answer = background.health(found, patience=background.ANSWER_TIMEOUT_S)
    if not answer["trouble"]:
        yield Finding("Headroom", f"answers on port {found.port}.")
        return
    state, command = control.worded(answer["trouble"], str(record.folder()))
    fix = f"Run `{command}`."
    if answer.get("detail"):
        fix = f"{answer['detail']} Mend that, and run `headroom install`."
    if not found.profiles:
        fix = f"{answer.get('detail', '')} Run `headroom stop`, and your command again.".strip()
    yield Finding("Headroom", f"{state}.", fix)


def check_trust(launch: Launch) -> None:
    """Raise `CannotEdit` if a setting that we cannot override would make the client refuse our certificates."""
    for source in launch.sources:
        if launch.client and launch.client.ca_variable in source.prevailing:
            raise background.CannotEdit(f"{launch.client.ca_variable} in {source.name} leaves no room for our CA.")


def detours(launch: Launch, decrypted: Sequence[Host]) -> Iterator[Finding]:
    """What would send this command's requests past the proxy, even under `headroom run`."""
    clients = [launch.client] if launch.client else CLIENTS
    names = [name for client in clients for name in client.base_url_variables]
    overridden = {name for source in launch.sources for name in source.variables}
    for name in names:
        if launch.shell.get(name) and name not in overridden:
            yield from _base_url(name, launch.shell[name], decrypted, f'"${name}"')
    if any(map(launch.network.get, variables.NO_PROXY)):
        yield from _exemptions("NO_PROXY", variables.routes("", decrypted, launch.network), decrypted)
    for source in launch.sources:
        urls = {name: source.variables[name] for name in names if source.variables.get(name)}
        for name, url in (urls | dict(source.base_urls)).items():
            yield from _base_url(f"{name} in {source.name}", url, decrypted)
        prevailing = {name: source.variables[name] for name in source.prevailing}
        yield from _exemptions(f"NO_PROXY in {source.name}", prevailing, decrypted)
        if variables.proxy_in(variables.users_own(prevailing)):
            fix = "Move that setting to your shell, and Headroom will go on through that proxy."
            if source.is_trusted:
                fix = "Run `headroom install`, or move that setting to your shell: Headroom then goes on through it."
            yield Finding(source.name, "names a proxy, which takes the client past Headroom.", fix)


def bypassing_daemons(client: KnownClient | None = None) -> Iterator[Finding]:
    """The daemons, of one client or of any, that were started without Headroom."""
    daemons = [each for each in processes.of_this_user() if each.is_daemon and client in (None, each.client)]
    if not daemons:
        return
    found = record.load()
    routed = {process.pid for process in (processes.users(found) if found else ())}
    ports = {running.port for running in record.serving().values()}
    for daemon in daemons:
        if daemon.pid not in routed and daemon.proxy_port not in ports and daemon.client and daemon.client.daemon:
            fix = f"Run `headroom install`, and then `{daemon.client.daemon.restart}`."
            yield Finding(str(daemon), "was started without Headroom, and the sessions in it go past us.", fix)


def stranded() -> Iterator[Finding]:
    """The clients and daemons that hold a port on which nothing listens."""
    ports = {each.pid: (each, each.proxy_port) for each in processes.of_this_user() if each.is_daemon}
    if (found := record.load()) and not background.is_running():
        ports |= {each.pid: (each, found.port) for each in processes.users(found)}
    for process, port in ports.values():
        if port and not processes.is_listening(port):
            fix = "Restart it, or bring the proxy back with `headroom run true`."
            if process.is_daemon and process.client and process.client.daemon:
                fix = f"Run: {process.client.daemon.restart}"
            yield Finding(str(process), f"points at port {port}, where nothing listens.", fix)


def _base_url(subject: str, url: str, decrypted: Sequence[Host], entry: str = "") -> Iterator[Finding]:
    host = hosts.parse(url)
    if not host:
        yield Finding(subject, "is not a URL.", "Correct it or unset it.")
    elif not any(each.matches(host.name) and each.port in (None, host.port or host.default_port) for each in decrypted):
        yield Finding(subject, f"{host.name} is not decrypted.", f"Add --set headroom_hosts={entry or host.origin}.")


def _exemptions(subject: str, environment: Mapping[str, str], decrypted: Sequence[Host]) -> Iterator[Finding]:
    no_proxy = environment.get("no_proxy") or environment.get("NO_PROXY")
    if not no_proxy:
        return
    for host in decrypted:
        if Network(no_proxy=no_proxy).exempts(host.name):
            yield Finding(subject, f"sends {host.name} past the proxy.", "Narrow that entry, in no_proxy too.")
            return
