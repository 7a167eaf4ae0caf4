"""`headroom resume`: undo `headroom pause`."""

import click

from headroom_core.store.base import PAUSED
from headroom_mitm.cli.common import Config, configured


@click.command()
@configured
def resume(config: Config) -> None:
    """Make new edits again."""
    config.store.delete([PAUSED])
    click.echo("Resumed, but headroom_paused is still set." if config.values["paused"] else "Resumed.")
