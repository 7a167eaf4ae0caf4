"""`headroom uninstall`: take back all that `install` did."""

import click

from headroom_mitm.cli.common import told_plainly
from headroom_mitm.launch import installation
from headroom_mitm.launch.client_settings import edits
from headroom_mitm.launch.instances import SERVICE


@click.command()
@click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)  # It never asks, but `install` does.
def uninstall() -> None:
    """Remove the service, and what `install` added to the clients' settings. The store and your own options stay."""
    with told_plainly():
        if edits.INSTALLED.made() or SERVICE.is_installed:
            _take_back()
        else:
            click.echo("Headroom is not installed.")
        left = list(installation.unrecorded())
    for path in left:
        click.echo(f"{path} {installation.UNRECORDED} {installation.UNRECORDED_FIX}", err=True)
    if left:
        raise SystemExit(1)


def _take_back() -> None:
    paths = [edit.path for edit in edits.INSTALLED.made()]
    users = installation.uninstall()
    for path in paths:
        click.echo(f"Took back the changes to {path}.")
    click.echo("Uninstalled. Clients that start from now on go direct.")
    if users:
        click.echo("These still point at the proxy, so it stays until they have ended, and makes no new edits:")
    for process in users:
        click.echo(f"  {process.with_advice()}")
