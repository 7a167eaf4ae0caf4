"""`headroom resume`: undo `headroom pause`."""

import click

from headroom_core.conversation import keys
from headroom_core.store.base import Store
from headroom_mitm.cli.common import Config, configured, for_users


@click.command()
@configured
@for_users
def resume(config: Config, stores: dict[str, Store]) -> None:
    """Make new edits again, also of the kinds that a provider has refused."""
    for store in stores.values():
        refusals = [record.key for record in store.records(keys.REFUSALS)]
        store.delete([keys.PAUSED, *refusals])
    if config.values["paused"]:
        click.echo("Resumed, but headroom_paused is still set.")
    else:
        click.echo("Resumed.")
