"""`headroom pause`: stop new edits."""

import click

from headroom_core.conversation import keys
from headroom_mitm.cli.common import Config, configured


@click.command()
@configured
def pause(config: Config) -> None:
    """Make no new edits or refreshes in any proxy on this store. Earlier edits are still replayed."""
    config.store.write(put={keys.PAUSED: b"1"})
    click.echo("Paused: new results go out whole. Earlier edits are still replayed.")
