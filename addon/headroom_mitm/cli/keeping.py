"""`show`, `pause`, `resume` and `purge`: the commands that look into the store or change it."""

import click

from headroom_core.retrieval import originals
from headroom_core.retrieval.tool import NoExcerpt, selection
from headroom_core.store.base import PAUSED, Shelf
from headroom_mitm.cli.config import Config, configured

LEDGER_WARNING = (
    "Without the ledger, each conversation that goes on pays to rewrite its cache and, on Claude, loses its earlier "
    "reasoning. Add --force to purge it all the same."
)


@click.command()
@click.argument("marker", metavar="HASH")
@click.option("--lines", default="", help="Only these, such as 10-40.")
@click.option("--pattern", default="", help="Only the lines that match this regex.")
@configured
def show(config: Config, marker: str, lines: str, pattern: str) -> None:
    """Print the original behind <<ccr:HASH>>."""
    if not (found := originals.HASH.search(marker.lower())):
        raise click.ClickException("A hash is the 24 hex digits in <<ccr:HASH>>.")
    address = originals.address(found[0])
    if (original := config.store.get([address]).get(address)) is None:
        raise click.ClickException(f"The store {config.store.name} has no such original. It may have expired.")
    try:
        click.echo(selection(original.decode(), lines, pattern).encode(), nl=bool(lines or pattern))
    except NoExcerpt as reason:
        raise click.ClickException(str(reason)) from None


@click.command()
@configured
def pause(config: Config) -> None:
    """Make no new edits in any proxy on this store. Earlier edits are still replayed, so no cache is lost."""
    config.store.write(put={PAUSED: b"1"})
    click.echo("Paused: new results go out whole. Earlier edits are still replayed.")


@click.command()
@configured
def resume(config: Config) -> None:
    """Make new edits again."""
    config.store.delete([PAUSED])
    click.echo("Resumed, but headroom_paused is still set." if config.values["paused"] else "Resumed.")


@click.command()
@click.option("--ledger", is_flag=True, help="Also the ledger, which holds the text that was sent. Needs --force.")
@click.option("--force", is_flag=True, help="Purge the ledger too, at the cost of running conversations' caches.")
@click.option("--notes", is_flag=True, help="Also the notes of every project.")
@configured
def purge(config: Config, ledger: bool, force: bool, notes: bool) -> None:
    """Delete originals and usage from the store."""
    from headroom_core.memory.notes import shelf_of

    if ledger and not force:
        raise click.ClickException(LEDGER_WARNING)
    doomed: dict[str, str] = {"originals": Shelf.ORIGINALS, "usage records": Shelf.USAGE}
    doomed |= {"ledger records": Shelf.LEDGER} if force else {}
    doomed |= {"notes": shelf_of("")} if notes else {}
    click.echo(f"Deleted {', '.join(f'{config.store.clear(prefix):,} {name}' for name, prefix in doomed.items())}.")
    if not force:
        click.echo("The ledger, which holds the shortened and retrieved text that was sent, is kept: see --force.")
