"""`headroom purge`: delete from the store."""

import click

from headroom_core import keys
from headroom_core.store.base import Shelf
from headroom_mitm.cli.common import Config, configured

LEDGER_WARNING = (
    "Without the ledger, each conversation that goes on pays to rewrite its cache and, on Claude, loses its earlier "
    "reasoning. Add --force to purge it all the same."
)


@click.command()
@click.option("--ledger", is_flag=True, help="Also the ledger, which holds the text that was sent. Needs --force.")
@click.option("--force", is_flag=True, help="Purge the ledger too, at the cost of running conversations' caches.")
@click.option("--notes", is_flag=True, help="Also the notes of every project.")
@configured
def purge(config: Config, ledger: bool, force: bool, notes: bool) -> None:
    """Delete originals and usage from the store."""
    if ledger and not force:
        raise click.ClickException(LEDGER_WARNING)
    doomed: dict[str, str] = {"originals": Shelf.ORIGINALS, "usage records": Shelf.USAGE}
    doomed |= {"ledger records": Shelf.LEDGER} if force else {}
    doomed |= {"notes": keys.NOTES} if notes else {}
    click.echo(f"Deleted {', '.join(f'{config.store.clear(prefix):,} {name}' for name, prefix in doomed.items())}.")
    if not force:
        click.echo("The ledger, which holds the shortened and retrieved text that was sent, is kept: see --force.")
