"""`doctor`: is a client in this shell going to get through the proxy?"""

import base64
import http.client
import os
from collections.abc import Iterator

import click

from headroom_core.store.base import PAUSED, BadStore, Shelf, StoreError
from headroom_mitm.cli import live
from headroom_mitm.cli.common import Config, configured
from headroom_mitm.cli.findings import Finding, detours, host_in
from headroom_mitm.options import BadOption
from headroom_mitm.trust import authority, bundles, variables

DEFAULT_PORT = 8080
APPLY_ENV = 'Run: eval "$(headroom env --port {})"'
OTHER_CA = "It is plain mitmproxy, or has other headroom_hosts. Set the variables that it logged when it started."


@click.command()
@click.option("--port", "-p", type=click.IntRange(1, 65_535), help="By default, that of HTTPS_PROXY, or 8080.")
@click.option("--live", "client", type=click.Choice(list(live.COMMANDS)), help="Also try your own client and account.")
@click.option("--yes", is_flag=True, help="Do not ask before the live conversation.")
@configured
def doctor(config: Config, port: int | None, client: str | None, yes: bool) -> None:
    """Check the store, the CA, the port and this shell's variables, and name the fix for each fault."""
    findings = [*_store(config), _authority(config), *detours(config.hosts), *_proxy(config, port)]
    for subject, state, fix in findings:
        click.echo(f"{click.style('fix', fg='red') if fix else click.style('ok ', fg='green')}  {subject}: {state}")
        if fix:
            click.echo(f"     {fix}")
    healthy = not any(finding.fix for finding in findings)
    if not (live.check(config, client, ask=not yes) if client else healthy):
        raise SystemExit(1)


def _store(config: Config) -> Iterator[Finding]:
    try:
        paused = config.store.get([PAUSED]) or config.settings.paused
        config.store.tidy()
        count = sum(len(config.store.sizes(shelf)) for shelf in Shelf)  # Damage shows only in what is read.
        yield Finding("store", f"{config.store.name}, {count:,} records in {config.store.used() / 2**20:.1f} MB.")
        if paused:
            yield Finding("edits", "paused.", "Run `headroom resume`, and unset headroom_paused.")
    except BadStore as error:
        yield Finding("store", str(error), "Mend that, or choose another store with --set headroom_store=URL.")
    except StoreError as error:
        yield Finding("store", str(error), "Start its server, free some disk, or move a damaged file aside.")


def _authority(config: Config) -> Finding:
    try:
        folder = authority.authorities(config.hosts)[-1]
    except OSError as error:
        return Finding("CA", f"{error.filename}: {error.strerror}.", "Point XDG_STATE_HOME at a folder of your own.")
    key = folder / authority.KEY_FILE
    if os.name == "posix" and key.stat().st_mode & 0o077:
        return Finding("CA", "others can read its key.", f"Delete {folder}, and a new one will be made.")
    return Finding("CA", f"{folder / authority.CERTIFICATE_FILE}, for provider hosts only.")


def _proxy(config: Config, port: int | None) -> Iterator[Finding]:
    url = variables.proxy_in(os.environ)
    try:
        variables.chained(os.environ, 0)
    except BadOption as error:
        yield Finding("HTTPS_PROXY", str(error), "Correct it or unset it.")
        url = ""
    named = host_in(url)
    aimed_at = named.port if named and named.is_loopback else None
    port = port or aimed_at or DEFAULT_PORT
    certificate = _certificate_at(port, config.login)
    if certificate is None and aimed_at == port:
        yield Finding("port", f"HTTPS_PROXY names {port}, where nothing listens.", f"Run: headroom serve --port {port}")
    elif certificate is None:
        yield Finding("port", f"{port} is free for `headroom serve`. `headroom run` needs no port and no variables.")
    elif certificate:
        yield Finding("port", f"Headroom is listening on {port}.")
        yield from _variables(config, port, aimed_at == port, certificate)
    elif aimed_at == port and url != os.environ.get(variables.OURS):
        yield Finding("HTTPS_PROXY", "names another proxy, through which `headroom run` goes on.")
    else:
        fix = "Use `headroom run`, or `headroom serve --port PORT`. If it is Headroom, give `doctor` its proxyauth."
        yield Finding("port", f"another program has {port}.", fix)


def _variables(config: Config, port: int, aimed: bool, certificate: str) -> Iterator[Finding]:
    folders = authority.authorities(config.hosts)
    is_ours = any(certificate in bundles.read(folder / authority.CERTIFICATE_FILE) for folder in folders)
    fix = APPLY_ENV.format(port) if is_ours else OTHER_CA
    yield Finding("HTTPS_PROXY", "names it.") if aimed else Finding("HTTPS_PROXY", "does not name it.", fix)
    for name, clients in variables.CLIENT_TRUST.items():
        trusted = certificate in bundles.read(os.environ.get(name))
        yield Finding(name, f"{clients} {'will' if trusted else 'will not'} trust its CA.", "" if trusted else fix)


def _certificate_at(port: int, login: str) -> str | None:
    """That of the Headroom on this port; empty for any other program, and None if there is none."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=2)
    headers = {"proxy-authorization": b"Basic " + base64.b64encode(login.encode())} if login else {}
    try:
        connection.request("GET", f"http://{variables.OWN_HOST}/", headers=headers)
        return next(iter(bundles.certificates_in(connection.getresponse().read(20_000).decode("latin-1"))), "")
    except ConnectionRefusedError:
        return None
    except (OSError, http.client.HTTPException):
        return ""
    finally:
        connection.close()
