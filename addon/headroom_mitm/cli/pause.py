"""`headroom pause`: stop new edits."""

import click

from headroom_core.store.base import PAUSED
from headroom_mitm.cli.common import Config, configured


@click.command()
@configured
def pause(config: Config) -> None:
    """Make no new edits in any proxy on this store. Earlier edits are still replayed, so no cache is lost."""
    config.store.write(put={PAUSED: b"1"})
    click.echo("Paused: new results go out whole. Earlier edits are still replayed.")
