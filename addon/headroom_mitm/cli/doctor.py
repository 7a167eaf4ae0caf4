"""`headroom doctor`: is a client that is started here going to get through the proxy?"""

import base64
import functools
import http.client
import os
from collections.abc import Callable, Iterable, Iterator

import click

from headroom_core.conversation import keys
from headroom_core.store.base import BadStore, Shelf, StoreError
from headroom_mitm import hosts
from headroom_mitm.cli import findings, live
from headroom_mitm.cli.common import Config, configured
from headroom_mitm.cli.findings import Finding
from headroom_mitm.clients import BY_COMMAND
from headroom_mitm.launch import background, installation, record, service
from headroom_mitm.launch.client_settings import SETTINGS, edits
from headroom_mitm.launch.command import Launch
from headroom_mitm.launch.record import SERVE_PORT
from headroom_mitm.options import BadOption
from headroom_mitm.standby.control import OWN_HOST, OWN_USER
from headroom_mitm.trust import authority, bundles, variables

APPLY_ENV = 'Run: eval "$(headroom env --port {})"'
OTHER_CA = "It is plain mitmproxy. Set the variables that it logged when it started."
STRAY = "names a Headroom proxy that this machine has no record of, so the client cannot connect."
INSTALL_AGAIN = "Run `headroom install` again, or `headroom uninstall`."


def _after_health(command: Callable[..., None]) -> Callable[..., None]:
    """Tell how the proxy is before the options are read, since a bad one ends the command."""

    @functools.wraps(command)
    def wrapper(**given: object) -> None:
        command(is_healthy=_show(findings.health()), **given)

    return wrapper


@click.command()
@click.option("--port", "-p", type=click.IntRange(1, 65_535), help="By default, that of HTTPS_PROXY, or 8080.")
@click.option("--live", "client", type=click.Choice(list(BY_COMMAND)), help="Also try your own client and account.")
@click.option("--yes", is_flag=True, help="Do not ask before the live conversation.")
@_after_health
@configured
def doctor(config: Config, is_healthy: bool, port: int | None, client: str | None, yes: bool) -> None:
    """Check the proxy, the store, the CA, and each client's route and settings. Name the fix for each fault."""
    passed = _show([*_store(config), _authority(config), *_installation(), *_clients(config), *_shell(config, port)])
    passed = passed and is_healthy
    if client:
        passed = live.check(config, BY_COMMAND[client], ask=not yes)
    if not passed:
        raise SystemExit(1)


def _show(found: Iterable[Finding]) -> bool:
    """Print findings, and return whether none is a fault."""
    unique = dict.fromkeys(found)
    for subject, state, fix in unique:
        if fix:
            click.echo(f"{click.style('fix', fg='red')}  {subject}: {state}\n     {fix}")
        else:
            click.echo(f"{click.style('ok ', fg='green')}  {subject}: {state}")
    return not any(finding.fix for finding in unique)


def _store(config: Config) -> Iterator[Finding]:
    try:
        paused = config.store.get([keys.PAUSED]) or config.settings.paused
        config.store.tidy()
        count = sum(map(config.store.count, Shelf))  # Damage shows only in what is read.
        yield Finding("store", f"{config.store.name}, {count:,} records in {config.store.used() / 2**20:.1f} MB.")
        if paused:
            yield Finding("edits", "paused.", "Run `headroom resume`, and unset headroom_paused.")
    except BadStore as error:
        yield Finding("store", str(error), "Mend that, or choose another store with --set headroom_store=URL.")
    except StoreError as error:
        yield Finding("store", str(error), "Start its server, free some disk, or move a damaged file aside.")


def _authority(config: Config) -> Finding:
    try:
        folder = authority.ensure(config.hosts)
    except OSError as error:
        return Finding("CA", f"{error.filename}: {error.strerror}.", "Point XDG_STATE_HOME at a folder of your own.")
    if os.name == "posix" and (folder / authority.KEY_FILE).stat().st_mode & 0o077:
        return Finding("CA", "others can read its key.", f"Run `headroom stop` and delete {folder.parent}.")
    return Finding("CA", f"{folder / authority.CERTIFICATE_FILE}, for provider hosts only.")


def _installation() -> Iterator[Finding]:
    for client in SETTINGS:
        for path in installation.strays(Launch.of_client(client)):
            yield Finding(str(path), STRAY, "Run `headroom install` to use this machine's, or `headroom uninstall`.")
    found = record.load()
    if not found or not found.profiles:
        return
    if not service.is_complete():
        yield Finding("service", "lacks the files that keep clients online when Headroom cannot run.", INSTALL_AGAIN)
    for edit in edits.INSTALLED.made():
        if edits.is_intact(edit):
            yield Finding(edit.path, "has Headroom's settings.")
        else:
            yield Finding(edit.path, "no longer has all of Headroom's settings.", INSTALL_AGAIN)
    for profile in found.profiles.items() if background.is_running() else ():
        yield _route(Launch.of_profile(*profile))
    for daemon in installation.bypassing_daemons(found):
        assert daemon.client and daemon.client.daemon
        yield Finding(str(daemon), "was started before `headroom install`.", f"Run: {daemon.client.daemon.restart}")


def _route(launch: Launch) -> Finding:
    assert launch.client
    subject = f"route of {launch.start.home}"
    if not (fault := installation.fault_of(launch)):
        return Finding(subject, f"a connection with {launch.client.name}'s proxy and roots gets through.")
    if fault.is_ours:
        return Finding(subject, fault.text, f"Mend that, or run `headroom uninstall {launch.client.command}`.")
    return Finding(subject, fault.text, "Check your network and your company's proxy. It fails without Headroom too.")


def _clients(config: Config) -> Iterator[Finding]:
    for client in (None, *SETTINGS):
        launch = Launch.of_client(client)
        yield from findings.detours(launch, config.hosts)
        try:
            variables.check_proxy(launch.network, client)
            findings.check_trust(launch)
        except background.CannotEdit as error:
            yield Finding("CA", str(error), "Move that setting to your shell, or use that client without Headroom.")
        except BadOption as error:
            yield Finding("HTTPS_PROXY", str(error), "Correct it or unset it, in the shell or the client's settings.")
    yield from findings.stranded()
    if not edits.INSTALLED.made():
        # `run` keeps its client clear of these, so they are no fault.
        for subject, state, _ in findings.bypassing_daemons():
            yield Finding(subject, f"{state} Those that `headroom run` starts do not.")


def _shell(config: Config, port: int | None) -> Iterator[Finding]:
    """Whether this shell's variables and the proxy on `port` fit together."""
    url = variables.proxy_in(os.environ)
    aimed_at = hosts.loopback_port(url)
    is_wanted = bool(port or aimed_at)
    port = port or aimed_at or SERVE_PORT
    certificate = _certificate_at(port, _login_at(port) or config.login)
    if certificate is None and aimed_at == port:
        fix = f"Run: headroom serve --port {port}"
        if variables.is_background_proxy(url):
            fix = 'Open a new shell, or run: headroom run true && eval "$(headroom env)"'
        yield Finding("port", f"HTTPS_PROXY names {port}, where nothing listens.", fix)
    elif certificate is None:
        yield Finding("port", f"{port} is free for `headroom serve`. `headroom run` needs no port and no variables.")
    elif certificate:
        yield Finding("port", f"Headroom is listening on {port}.")
        yield from _variables(port, certificate, is_aimed=aimed_at == port)
    elif aimed_at == port and url == variables.proxy_in(variables.users_own(os.environ)):
        yield Finding("HTTPS_PROXY", "names another proxy, through which `headroom run` goes on.")
    elif not is_wanted:
        yield Finding("port", f"another program has {port}, which matters only to `headroom serve`.")
    else:
        fix = "Use `headroom run`, or `headroom serve --port PORT`. If it is Headroom, give `doctor` its proxyauth."
        yield Finding("port", f"another program has {port}.", fix)


def _variables(port: int, certificate: str, *, is_aimed: bool) -> Iterator[Finding]:
    fix = OTHER_CA
    if _login_at(port) or any(running.port == port for running in record.serving().values()):
        fix = APPLY_ENV.format(port)
    if is_aimed:
        yield Finding("HTTPS_PROXY", "names it.")
    else:
        yield Finding("HTTPS_PROXY", "does not name it.", fix)
    for name, who in variables.CLIENT_TRUST.items():
        if certificate in bundles.read(os.environ.get(name)):
            yield Finding(name, f"{who} will trust its CA.")
        else:
            yield Finding(name, f"{who} will not trust its CA.", fix)


def _login_at(port: int) -> str:
    """The login of the background proxy on this port, if that is what has it."""
    found = record.load()
    if found and found.port == port and background.is_running():
        return f"{OWN_USER}:{found.password}"
    return ""


def _certificate_at(port: int, login: str) -> str | None:
    """The CA certificate of the Headroom on this port. It is empty for any other program, and None if there is none."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=2)
    headers = {}
    if login:
        headers["proxy-authorization"] = b"Basic " + base64.b64encode(login.encode())
    try:
        connection.request("GET", f"http://{OWN_HOST}/", headers=headers)
        return next(iter(bundles.certificates_in(connection.getresponse().read(20_000).decode("latin-1"))), "")
    except ConnectionRefusedError:
        return None
    except (OSError, http.client.HTTPException):
        return ""
    finally:
        connection.close()
