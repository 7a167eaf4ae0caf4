"""`run`, `serve` and `env`. They edit no shell profile, client configuration or system trust store."""

import os
import shlex
import shutil
import socket
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import get_args

import click

from headroom_core.usage.manifest import Manifest
from headroom_core.usage.report import Report
from headroom_mitm.cli.common import Config, configured
from headroom_mitm.cli.findings import detours
from headroom_mitm.launch import child
from headroom_mitm.report.wording import headlines
from headroom_mitm.trust import authority, bundles, variables

RESUME = {"claude": "--continue", "codex": "resume --last", "gemini": "--resume latest"}

port_option = click.option("--port", "-p", type=click.IntRange(1, 65_535), default=8080, show_default=True)


class NotFound(click.ClickException):
    exit_code = 127  # As a shell would.


class Setup:
    """What the proxy and its clients have to agree on."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._authorities = authority.authorities(config.hosts)
        self._roots = bundles.roots(os.environ)

    def for_proxy(self, port: int) -> list[str]:
        ours = {
            "listen_port": str(port),
            "confdir": str(self._authorities[-1]),
            "upstream_cert": "false",  # The real certificate has names outside our CA's constraints.
            "onboarding": "false",
            "ssl_verify_upstream_trusted_ca": bundles.write(self._roots),
            **variables.chained(os.environ, port),
        }
        theirs = self._config.for_mitmproxy()
        chosen = {assignment.partition("=")[0] for assignment in theirs}
        return [f"{name}={value}" for name, value in ours.items() if name not in chosen] + theirs

    def for_client(self, port: int) -> dict[str, str]:
        routes = variables.routes(variables.proxy_url("", port, self._config.login), self._config.hosts, os.environ)
        return routes | bundles.trust(self._authorities, self._roots, os.environ)


def run_through(
    config: Config, command: Sequence[str], note: Callable[[Manifest], None], cwd: str | None = None
) -> int:
    if not (program := shutil.which(command[0])):
        is_there = os.sep in command[0] and Path(command[0]).exists()
        raise NotFound(
            f"{command[0]} is not executable." if is_there else f"There is no command {command[0]} on the PATH."
        )
    from headroom_mitm.launch import proxy

    setup = Setup(config)
    with proxy.in_background(setup.for_proxy(0), lambda _, exchange: note(exchange.manifest)) as port:
        return child.run([program, *command[1:]], os.environ | setup.for_client(port), cwd)


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@configured
def run(config: Config, command: tuple[str, ...]) -> None:
    """Start the proxy on a free port, and run COMMAND through it."""
    report = Report(config.settings.prices)
    status = run_through(config, command, report.add)
    name = Path(command[0]).stem
    resume = f" To resume: headroom run -- {shlex.quote(command[0])} {RESUME[name]}" if name in RESUME else ""
    for subject, state, fix in () if report.total.requests else detours(config.hosts):
        click.echo(f"Headroom: {subject}: {state} {fix}", err=True)
    paused = " New edits were paused." if report.skipped["paused"] else ""
    click.echo(f"Headroom: {' '.join(headlines(report))}{paused}{resume}", err=True)
    child.exit_like(status)


@click.command()
@port_option
@click.option("--web", is_flag=True, help="Also serve mitmweb, to look at each flow.")
@configured
def serve(config: Config, port: int, web: bool) -> None:
    """Run the proxy until it is stopped. Send a shell through it with `eval "$(headroom env)"`."""
    from headroom_mitm.launch import proxy

    with socket.socket() as probe:  # mitmproxy's own message would suggest options that this command lacks.
        if not probe.connect_ex(("127.0.0.1", port)):
            raise click.ClickException(f"Port {port} is in use. Choose another with --port.")
    proxy.serve(Setup(config).for_proxy(port), web=web)


@click.command()
@port_option
@click.option("--shell", type=click.Choice(get_args(variables.Shell.__value__)), help="By default, from $SHELL.")
@configured
def env(config: Config, port: int, shell: variables.Shell | None) -> None:
    """Print the variables that send a shell through `headroom serve`. Give both the same port and hosts.

    \b
    bash, zsh:   eval "$(headroom env)"
    fish:        headroom env --shell fish | source
    PowerShell:  headroom env --shell powershell | Invoke-Expression
    """
    login = os.environ.get("SHELL", "")
    shell = shell or ("fish" if login.endswith("fish") else "bash" if login or os.name == "posix" else "powershell")
    for name, value in Setup(config).for_client(port).items():
        click.echo(variables.assignment(shell, name, value))
