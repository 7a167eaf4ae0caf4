"""`headroom resume`: undo `headroom pause`."""

import click

from headroom_core import keys
from headroom_mitm.cli.common import Config, configured


@click.command()
@configured
def resume(config: Config) -> None:
    """Make new edits again, also of the kinds that a provider has refused."""
    config.store.delete([keys.PAUSED])
    config.store.clear(keys.REFUSALS)
    click.echo("Resumed, but headroom_paused is still set." if config.values["paused"] else "Resumed.")
