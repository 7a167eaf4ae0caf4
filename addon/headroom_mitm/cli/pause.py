"""`headroom pause`: stop new edits."""

import click

from headroom_core.conversation import pauses
from headroom_core.store.base import Store
from headroom_mitm.cli.common import Config, configured, for_users


@click.command()
@configured
@for_users
def pause(config: Config, stores: dict[str, Store]) -> None:
    """Make no new edits or refreshes in any proxy on this store. Earlier edits are still replayed."""
    for store in stores.values():
        pauses.begin(store)
    click.echo("Paused: new results go out whole. Earlier edits are still replayed.")
