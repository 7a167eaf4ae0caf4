"""`headroom env`: the variables that send a shell through a running proxy."""

import os
from collections.abc import Mapping
from typing import get_args

import click

from headroom_mitm import hosts
from headroom_mitm.cli.common import Config, configured, tell
from headroom_mitm.launch import instances
from headroom_mitm.launch.instances import SERVE_PORT, Address
from headroom_mitm.trust import variables

USER = f"{variables.OWN_USER}shell"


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
    for instance, running in instances.running_now():
        if port not in (None, running.port):
            continue
        url = variables.proxy_url(running.host, running.port, config.login)
        if address := instance.read(Address):
            instance.pin()
            url = address.url(USER)
        return variables.routes(url, hosts.decrypted(running.hosts), own) | running.trust
    return {}


def _for_later_proxy(config: Config, port: int, own: Mapping[str, str]) -> dict[str, str]:
    """The variables for a `headroom serve` that has yet to be started, with these options."""
    from headroom_mitm.trust import authority, bundles

    if instances.is_listening(port):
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
