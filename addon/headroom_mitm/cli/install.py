"""`headroom install`: set it up once, for every way in which Claude Code and Codex are started."""

import shlex

import click

from headroom_mitm.cli import findings
from headroom_mitm.cli.common import Config, configured
from headroom_mitm.clients import CLAUDE_CODE, CODEX
from headroom_mitm.launch import background, installation
from headroom_mitm.launch.client_settings import claude_code
from headroom_mitm.launch.client_settings.edits import Change
from headroom_mitm.launch.command import Launch
from headroom_mitm.launch.installation import Installation
from headroom_mitm.launch.instances import SERVICE


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--status-line/--no-status-line", default=True, help="Add a status line to Claude Code, if it has none.")
@configured
def install(config: Config, yes: bool, status_line: bool) -> None:
    """Start the proxy at each login, and point Claude Code and Codex at it through their own settings."""
    plan = Installation(config, status_line=status_line)
    _show(plan)
    if not yes:
        click.confirm("Go ahead?", abort=True)
    was_installed = SERVICE.is_installed
    running = plan.carry_out()
    click.echo(f"Installed. The proxy is on port {running.port}, and clients that start from now on use it.")
    for daemon in installation.bypassing_daemons():
        click.echo(f"Not yet using it: {daemon.with_advice()}")
    for process in SERVICE.users():
        if process.client and not process.is_daemon and not was_installed:
            click.echo(f"{process} uses it from now on. Until it is restarted, so do the commands that it runs.")
    for client in (CLAUDE_CODE, CODEX):
        for subject, state, fix in findings.detours(Launch.of_client(client), config.hosts):
            click.echo(f"{subject}: {state} {fix}")
    click.echo("Run `headroom uninstall` before you remove Headroom, or the clients will be left without their proxy.")


def _show(plan: Installation) -> None:
    edits = plan.preview()
    click.echo("Headroom will:")
    if plan.manager:
        click.echo(f"- have {plan.manager.name} start the proxy at each login, through {plan.manager.file}")
    else:
        click.echo("- start the proxy. There is no systemd or launchd here to start it at login.")
        click.echo("  After a reboot the clients cannot connect until you run `headroom install` again, or this:")
        click.echo(f"    {shlex.join(background.command(SERVICE))}")
    for edit in edits:
        click.echo(f"- in {edit.path}, which only you will be able to read:")
        for line in filter(None, map(_described, edit.changes)):
            click.echo(f"    {line}")
    click.echo("It changes no shell profile or trust store. `headroom uninstall` takes all of it back.")


def _described(change: Change) -> str:
    """A line for one change. Values are left out, since a proxy's URL holds a password."""
    name = ".".join(change.keys).partition("=")[0]
    if change.ours == {} or name.startswith("#"):
        return ""
    if change.keys == claude_code.STATUS_LINE:
        return f"set {name}, to show what is saved (--no-status-line leaves it out)"
    if isinstance(change.ours, list):
        return f"add {', '.join(change.ours)} to {name}"
    if change.before is not None:
        return f"replace {name}; the proxy and the agent's commands go on using your value"
    return f"set {name}"
