"""`headroom env`: the variables that send a shell through a running proxy."""

import os
from collections.abc import Mapping
from typing import get_args

import click

from headroom_mitm import hosts
from headroom_mitm.cli.common import Config, configured, tell
from headroom_mitm.launch import background, processes, record
from headroom_mitm.launch.record import SERVE_PORT, Running
from headroom_mitm.standby.control import OWN_USER
from headroom_mitm.trust import variables

USER = f"{OWN_USER}shell"


@click.command()
@click.option("--port", "-p", type=click.IntRange(1, 65_535), help="By default, that of the proxy that is running.")
@click.option("--shell", type=click.Choice(get_args(variables.Shell.__value__)), help="By default, from $SHELL.")
@configured
def env(config: Config, port: int | None, shell: variables.Shell | None) -> None:
    """Print the variables that send a shell through `headroom serve`, or else through the background proxy.

    \b
    bash, zsh:   eval "$(headroom env)"
    fish:        headroom env --shell fish | source
    PowerShell:  headroom env --shell powershell | Invoke-Expression
    """
    own = variables.users_own(os.environ)
    ours = _for_running_proxy(config, port, own) or _for_later_proxy(config, port or SERVE_PORT, own)
    for name, value in variables.undoable(ours | variables.for_node(own), own).items():
        click.echo(variables.assignment(shell or _login_shell(), name, value))


def _for_running_proxy(config: Config, port: int | None, own: Mapping[str, str]) -> dict[str, str]:
    for running in record.serving().values():
        if port in (None, running.port):
            url = variables.proxy_url(running.host, running.port, config.login)
            return variables.routes(url, hosts.decrypted(running.hosts), own) | running.trust
    found = record.load()
    if found and port in (None, found.port) and (editing := background.ask(found, "describe", Running)):
        return variables.routes(found.url(USER), hosts.decrypted(editing.hosts), own) | editing.trust
    return {}


def _for_later_proxy(config: Config, port: int, own: Mapping[str, str]) -> dict[str, str]:
    """The variables for a `headroom serve` that has yet to be started, with these options."""
    from headroom_mitm.trust import authority, bundles

    if processes.is_listening(port):
        tell(f"The program on port {port} is not `headroom serve`. Check it with: headroom doctor --port {port}")
    else:
        tell(f"No proxy is listening on port {port}. Start one with: headroom serve --port {port}")
    trust = bundles.write(authority.ensure(config.hosts) / authority.CERTIFICATE_FILE, own).variables
    return variables.routes(variables.proxy_url("", port, config.login), config.hosts, own) | trust


def _login_shell() -> variables.Shell:
    program = os.environ.get("SHELL", "")
    if program.endswith("fish"):
        return "fish"
    if program or os.name == "posix":
        return "bash"
    return "powershell"
