"""`headroom uninstall`: take back all that `install` did."""

import sys

import click

from headroom_mitm.advice import applied
from headroom_mitm.cli.common import told_plainly
from headroom_mitm.launch import installation, record
from headroom_mitm.launch.client_settings import INSTALLABLE
from headroom_mitm.launch.client_settings.edits import INSTALLED
from headroom_mitm.launch.command import Launch


@click.command()
@click.argument("clients", nargs=-1, type=click.Choice(list(INSTALLABLE)))
@click.option("--yes", "-y", is_flag=True, help="Do not ask. The advice that you have taken then stays.")
def uninstall(clients: tuple[str, ...], yes: bool) -> None:
    """Take back what `install` added to the clients' settings, by default to all, and with the last one the service.

    The store and your own options stay.
    """
    chosen = [INSTALLABLE[name] for name in clients or INSTALLABLE]
    with told_plainly():
        found = record.load()
        paths = [edit.path for edit in INSTALLED.made()]
        is_installed = bool(paths or (found and found.profiles))
        users = installation.uninstall(chosen) if is_installed else []
        paths = [path for path in paths if path not in (edit.path for edit in INSTALLED.made())]
        for launch in map(Launch.of_client, chosen):
            paths += map(str, installation.strays(launch))
            installation.mend(launch)
    for path in dict.fromkeys(paths):
        click.echo(f"Took back the changes to {path}.")
    if not paths and not is_installed:
        click.echo("Headroom is not installed.")
    elif not INSTALLED.made():
        click.echo("Uninstalled. Clients that start from now on go direct.")
    if users:
        click.echo(
            "These still point at the proxy. It makes no new edits, and stays until `headroom stop` or a reboot:"
        )
    for process in users:
        click.echo(f"  {process.with_advice()}")
    if not clients:
        with told_plainly():
            _offer_to_undo_advice(ask=not yes and sys.stdin.isatty())


def _offer_to_undo_advice(*, ask: bool) -> None:
    if not (in_force := applied.in_force()):
        return
    click.echo("These settings from `headroom advise` work without Headroom:")
    for each in in_force:
        click.echo(f"  {each}")
    if ask and click.confirm("Take back these too?"):
        for path in applied.undo():
            click.echo(f"Took back the advice in {path}.")
    else:
        click.echo("They stay. `headroom advise --undo` takes them back.")
