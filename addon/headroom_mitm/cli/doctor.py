"""`doctor`: is a client in this shell going to get through the proxy?"""

import http.client
import os
from collections.abc import Iterator
from typing import NamedTuple

import click

from headroom_core.store.base import PAUSED, BadStore, StoreError
from headroom_mitm import authority, bundles, hosts, options, variables
from headroom_mitm.cli import live
from headroom_mitm.cli.config import Config, configured
from headroom_mitm.hosts import Host

DEFAULT_PORT = 8080
APPLY_ENV = 'Run: eval "$(headroom env --port {})"'
BASE_URLS = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL")


class Finding(NamedTuple):
    subject: str
    state: str
    fix: str = ""


@click.command()
@click.option("--port", "-p", type=click.IntRange(1, 65_535), help="By default, that of HTTPS_PROXY, or 8080.")
@click.option("--live", "client", type=click.Choice(list(live.COMMANDS)), help="Also try your own client and account.")
@click.option("--yes", is_flag=True, help="Do not ask before the live conversation.")
@configured
def doctor(config: Config, port: int | None, client: str | None, yes: bool) -> None:
    """Check the store, the CA, the port and this shell's variables, and name the fix for each fault."""
    findings = [*_store(config), _authority(config), *_gateways(config), *_proxy(port)]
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
        yield Finding("store", f"{config.store.name}, {config.store.used() / 2**20:.1f} MB in use.")
        if paused:
            yield Finding("edits", "paused.", "Run `headroom resume`, and unset headroom_paused.")
    except BadStore as error:
        yield Finding("store", str(error), "Mend that, or choose another store with --set headroom_store=URL.")
    except StoreError as error:
        yield Finding("store", str(error), "Start its server, free some disk, or move a damaged file aside.")


def _authority(config: Config) -> Finding:
    try:
        folder = authority.authorities(options.hosts_of(config.values))[-1]
    except OSError as error:
        return Finding("CA", f"{error.filename}: {error.strerror}.", "Point XDG_STATE_HOME at a folder of your own.")
    key = folder / authority.KEY_FILE
    if os.name == "posix" and key.stat().st_mode & 0o077:
        return Finding("CA", "others can read its key.", f"Delete {folder}, and a new one will be made.")
    if not bundles.read(key) or bundles.read(key) != bundles.read(folder / authority.CERTIFICATE_FILE):
        return Finding("CA", "its files are damaged.", f"Delete {folder}, and a new one will be made.")
    return Finding("CA", f"{folder / authority.CERTIFICATE_FILE}, for provider hosts only.")


def _gateways(config: Config) -> Iterator[Finding]:
    covered = options.hosts_of(config.values)
    for name in filter(os.environ.get, BASE_URLS):
        if not (host := _host_in(os.environ[name])):
            yield Finding(name, "is not a URL.", "Correct it or unset it.")
        elif not any(each.matches(host.name) for each in covered):
            yield Finding(name, f"{host.name} is not decrypted.", f'Add --set headroom_hosts="${name}".')


def _host_in(url: str) -> Host | None:
    try:
        return hosts.parse(url)
    except ValueError:
        return None


def _proxy(port: int | None) -> Iterator[Finding]:
    named = _host_in(url := variables.proxy_in(os.environ))
    if url and not named:
        yield Finding("HTTPS_PROXY", "is not a URL.", "Correct it or unset it.")
    aimed_at = named.port if named and named.is_loopback else None
    port = port or aimed_at or DEFAULT_PORT
    certificate = _certificate_at(port)
    if certificate is None and aimed_at == port:
        yield Finding("port", f"HTTPS_PROXY names {port}, where nothing listens.", f"Run: headroom serve --port {port}")
    elif certificate is None:
        yield Finding("port", f"{port} is free for `headroom serve`. `headroom run` needs no port and no variables.")
    elif not certificate:
        yield Finding("port", f"another program has {port}.", "Use `headroom run`, or `headroom serve --port PORT`.")
    else:
        yield Finding("port", f"Headroom is listening on {port}.")
        yield from _variables(port, aimed_at == port, certificate)


def _variables(port: int, aimed: bool, certificate: str) -> Iterator[Finding]:
    fix = APPLY_ENV.format(port) + ", or set what the proxy logged when it started."
    yield Finding("HTTPS_PROXY", "names it.") if aimed else Finding("HTTPS_PROXY", "does not name it.", fix)
    if any(variables.is_exempt(host) for host in ("api.anthropic.com", "api.openai.com", "chatgpt.com")):
        yield Finding("NO_PROXY", "sends a provider past the proxy.", "Take that entry out of NO_PROXY and no_proxy.")
    for name, clients in variables.CLIENT_TRUST.items():
        trusted = certificate in bundles.read(os.environ.get(name))
        yield Finding(name, f"{clients} {'will' if trusted else 'will not'} trust its CA.", "" if trusted else fix)


def _certificate_at(port: int) -> str | None:
    """That of the Headroom on this port; empty for any other program, and None if there is none."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=2)
    try:
        connection.request("GET", f"http://{variables.OWN_HOST}/")
        return next(iter(bundles.certificates_in(connection.getresponse().read(20_000).decode("latin-1"))), "")
    except ConnectionRefusedError:
        return None
    except (OSError, http.client.HTTPException):
        return ""
    finally:
        connection.close()
