"""`headroom show`: print an original from the store."""

from collections.abc import Mapping

import click

from headroom_core.conversation import keys, originals
from headroom_core.store.base import Store
from headroom_core.tools.retrieve import NoExcerpt, selection
from headroom_mitm.cli.common import Config, configured, for_users


@click.command()
@click.argument("marker", metavar="HASH")
@click.option("--lines", default="", help="Only these, such as 10-40.")
@click.option("--pattern", default="", help="Only the lines that match this regex.")
@configured
@for_users
def show(config: Config, stores: Mapping[str, Store], marker: str, lines: str, pattern: str) -> None:
    """Print the original behind <<ccr:HASH>>."""
    found = originals.HASH.search(marker.lower())
    if not found:
        raise click.ClickException("A hash is the 24 hex digits in <<ccr:HASH>>.")
    address = keys.original(found[0])
    original = next(filter(None, (store.get([address]).get(address) for store in stores.values())), None)
    if original is None:
        raise click.ClickException(f"The store {config.store.name} has no such original. It expired or was purged.")
    try:
        click.echo(selection(original.decode(), lines, pattern).encode(), nl=bool(lines or pattern))
    except NoExcerpt as reason:
        raise click.ClickException(str(reason)) from None
