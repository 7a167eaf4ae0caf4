"""`headroom purge`: erase from the store."""

import re
import shutil
import time
from collections import Counter

import click

from headroom_core.conversation import housekeeping, keys
from headroom_core.store import users
from headroom_core.store.base import DAY, Shelf, Store
from headroom_core.store.paths import state_folder
from headroom_mitm.cli.common import Config, configured, for_users
from headroom_mitm.report import statusline
from headroom_mitm.report.wording import counted

UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY, "": DAY}
NAMES: dict[str, str] = {
    Shelf.LEDGER: "ledger record",
    keys.AUDITS: "audit text",
    Shelf.ORIGINALS: "original",
    Shelf.USAGE: "usage record",
    keys.NOTES: "note",
}


def _seconds(age: str) -> float:
    """The seconds in an age such as `12h`. A number alone is days."""
    found = re.fullmatch(rf"(\d+(?:\.\d+)?) *([{''.join(UNITS_S)}]?)", age.strip())
    if not found:
        raise ValueError("give a number and a unit, such as 30m, 12h, 7d or 2w.")
    return float(found[1]) * UNITS_S[found[2]]


@click.command()
@click.option(
    "--force",
    is_flag=True,
    help="Also the ledger, which holds the text that was sent. A conversation that is then resumed pays to rewrite "
    "its cache and, on Claude, loses its earlier reasoning.",
)
@click.option("--usage", is_flag=True, help="Also the usage records, which `stats` reads. They hold no content.")
@click.option("--notes", is_flag=True, help="Also the notes of every project.")
@click.option("--older-than", type=_seconds, metavar="AGE", help="Only what has been unused for so long: 12h, 7d, 2w.")
@configured
@for_users
def purge(
    config: Config, stores: dict[str, Store], force: bool, usage: bool, notes: bool, older_than: float | None
) -> None:
    """Delete originals, and what else you name, from the store: everyone's, or one user's. Proxies may be running."""
    if notes and older_than is not None:
        raise click.UsageError("Notes do not age, so --notes cannot go with --older-than. See `headroom memory rm`.")
    # The audits' texts are on the shelf of originals, so they go first to be counted apart.
    chosen = {Shelf.LEDGER: force, keys.AUDITS: True, Shelf.ORIGINALS: True, Shelf.USAGE: usage, keys.NOTES: notes}
    prefixes = [prefix for prefix, is_chosen in chosen.items() if is_chosen]
    deleted: Counter[str] = Counter()
    for store in stores.values():
        deleted.update(housekeeping.purge(store, prefixes, time.time(), older_than))
    if usage and users.SINGLE_USER in stores:
        (state_folder() / "subtotals").unlink(missing_ok=True)  # Version 0.2 kept this, and it names projects.
        shutil.rmtree(statusline.status_folder(), ignore_errors=True)
    click.echo(f"Deleted {', '.join(counted(count, NAMES[prefix]) for prefix, count in deleted.items())}.")
    if not force:
        click.echo("The ledger, which holds the shortened and retrieved text that was sent, is kept: see --force.")
