"""`headroom install`: set it up once, for every way in which a client is started."""

import shlex

import click

from headroom_mitm.cli import findings
from headroom_mitm.cli.common import Config, configured
from headroom_mitm.launch import installation, processes, record, service
from headroom_mitm.launch.client_settings import INSTALLABLE, claude_code
from headroom_mitm.launch.client_settings.edits import SetValue
from headroom_mitm.launch.installation import Installation


@click.command()
@click.argument("clients", nargs=-1, type=click.Choice(list(INSTALLABLE)))
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--status-line/--no-status-line", default=True, help="Add a status line to Claude Code, if it has none.")
@configured
def install(config: Config, clients: tuple[str, ...], yes: bool, status_line: bool) -> None:
    """Start the proxy at each login, and point clients at it through their own settings.

    By default those are the clients that you have installed it for before, or else all of them.
    """
    earlier = found.profiles if (found := record.load()) else {}
    names = clients or dict.fromkeys(earlier.values()) or INSTALLABLE
    plan = Installation(config, [INSTALLABLE[name] for name in names], status_line=status_line)
    _show(plan)
    if not yes:
        click.confirm("Go ahead?", abort=True)
    found = plan.carry_out()
    click.echo(f"Installed. The proxy is on port {found.port}, and clients that start from now on use it.")
    for warning in plan.warnings:
        click.echo(f"{warning} It cannot without Headroom either. Run `headroom doctor` when you are online.")
    for daemon in installation.bypassing_daemons(found):
        click.echo(f"Not yet using it: {daemon.with_advice()}")
    for process in processes.users(found):
        if process.client and not process.is_daemon and not earlier:
            click.echo(f"{process} uses it from now on. Until it is restarted, so do the commands that it runs.")
    for launch in plan.launches:
        for subject, state, fix in findings.detours(launch, config.hosts):
            click.echo(f"{subject}: {state} {fix}")


def _show(plan: Installation) -> None:
    edits = plan.preview()
    click.echo("Headroom will:")
    if plan.manager:
        click.echo(f"- have {plan.manager.name} start the proxy at each login, through {plan.manager.files[0]}")
    else:
        click.echo("- start the proxy. There is no systemd or launchd within reach to start it at login.")
        click.echo("  After a reboot the clients cannot connect until you run `headroom install` again, or this:")
        click.echo(f"    {shlex.join(service.command('keeper'))}")
    for path in (path for launch in plan.launches for path in installation.strays(launch)):
        click.echo(f"- take out of {path} what Headroom put there on another machine, or has no record of")
    for edit in edits:
        click.echo(f"- in {edit.path}, which only you will be able to read:")
        for line in filter(None, map(_described, edit.changes)):
            click.echo(f"    {line}")
    click.echo("It changes no shell profile or trust store. `headroom uninstall` takes all of it back.")
    for client in dict.fromkeys(launch.client for launch in plan.launches if launch.client):
        for note in filter(None, (client.also_installs, client.for_subscribers)):
            click.echo(note)


def _described(change: SetValue) -> str:
    """A line for one change. Values are left out, since a proxy's URL holds a password."""
    name = ".".join(change.keys).partition("=")[0]
    if change.ours == {} or name.startswith("#"):
        return ""
    if change.keys == claude_code.STATUS_LINE:
        return f"set {name}, to show what is saved and what is wrong (--no-status-line leaves it out)"
    if isinstance(change.ours, list):
        return f"add {', '.join(change.ours)} to {name}"
    if change.before is not None:
        return f"replace {name}; the proxy and the agent's commands go on using your value"
    return f"set {name}"
