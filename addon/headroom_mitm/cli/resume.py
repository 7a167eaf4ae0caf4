"""`headroom resume`: undo `headroom pause`."""

import click

from headroom_core.conversation import keys
from headroom_mitm.cli.common import Config, configured


@click.command()
@configured
def resume(config: Config) -> None:
    """Make new edits again, also of the kinds that a provider has refused."""
    refusals = [record.key for record in config.store.records(keys.REFUSALS)]
    config.store.delete([keys.PAUSED, *refusals])
    if config.values["paused"]:
        click.echo("Resumed, but headroom_paused is still set.")
    else:
        click.echo("Resumed.")
