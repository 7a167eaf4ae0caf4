"""`headroom audit`: list recent sessions, or show all that the model saw in a changed form in one of them."""

import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import click
import msgspec

from headroom_core.store.base import DAY, Store
from headroom_mitm import files
from headroom_mitm.audit import overview, text
from headroom_mitm.audit.events import Event
from headroom_mitm.audit.sessions import Session, events_in, sessions_in
from headroom_mitm.cli.common import Config, configured, for_users
from headroom_mitm.report.tables import Table
from headroom_mitm.report.text import table
from headroom_mitm.report.wording import counted, printable

LISTED = 20
NO_SESSION = "No session has gone through Headroom yet. Start one with `headroom run -- claude`."

type Stores = Mapping[str, Store]


@click.command()
@click.argument("name", metavar="[SESSION]", default="")
@click.option("--days", type=click.FloatRange(0, min_open=True), metavar="N", help="List all of the last N days.")
@click.option("--brief", is_flag=True, help="One line for each event, without the texts.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write a page, with texts side by side.")
@click.option("--json", "as_json", is_flag=True, help="Print every event, with its exact texts, as JSON.")
@configured
@for_users
def audit(
    config: Config, stores: Stores, name: str, days: float | None, brief: bool, html: Path | None, as_json: bool
) -> None:
    """Show all that the model saw in a changed form.

    SESSION is the client's own id, the start of one, or `last`. Without it, the latest sessions are listed.
    """
    if not name:
        if brief or html or as_json:
            raise click.UsageError("Name a session: its id, the start of that, or `last`.")
        click.echo(_listing(stores, days))
        return
    if days:
        raise click.UsageError("--days is for the list of sessions.")
    if html and not html.parent.is_dir():
        raise click.BadParameter(f"There is no folder {html.parent}.", param_hint="--html")
    session = _named(stores, name.strip().lower())
    events = list(events_in(session, config.settings.prices))
    if html:
        from headroom_mitm.audit import page  # Imports Jinja.

        files.write(html, page.render(session, events).encode())
        click.echo(f"Wrote {html}. It holds tool output, so only you can read it.", err=True)
    if as_json:
        click.echo(
            msgspec.json.encode({"session": session.id, "headline": overview.headline(session), "events": events})
        )
    elif not html:
        click.echo_via_pager(f"{part}\n" for part in _parts(session, events, brief))


def _listing(stores: Stores, days: float | None) -> str:
    sessions = _sessions(stores)
    if not sessions:
        return NO_SESSION
    shown = sessions[:LISTED]
    if days:
        shown = [session for session in sessions if session.last_active >= time.time() - days * DAY]
    title = f"The latest {len(shown):,} of {counted(len(sessions), 'session')}"
    return f"{_table(title, shown)}\n\nSee one with `headroom audit SESSION`, or `headroom audit last`."


def _named(stores: Stores, name: str) -> Session:
    """The one session that the user means."""
    if name == "last":
        if not (sessions := _sessions(stores)):
            raise click.ClickException(NO_SESSION)
        return sessions[0]
    sessions = _sessions(stores, name)
    sessions = [session for session in sessions if session.id.lower() == name] or sessions
    if not sessions:
        raise click.ClickException(f"No session's id begins with {printable(name)}. `headroom audit` lists them.")
    if len(sessions) > 1:
        raise click.ClickException(_table(f"{len(sessions):,} sessions begin with {name}", sessions[:LISTED]))
    return sessions[0]


def _sessions(stores: Stores, prefix: str = "") -> list[Session]:
    """Newest first."""
    sessions = [session for user, store in stores.items() for session in sessions_in(store, user, prefix)]
    return sorted(sessions, key=lambda session: session.last_active, reverse=True)


def _table(title: str, sessions: list[Session]) -> str:
    return table(Table(title, overview.COLUMNS, overview.rows(sessions), overview.TEXT_COLUMNS))


def _parts(session: Session, events: Iterable[Event], brief: bool) -> Iterator[str]:
    yield click.style(overview.headline(session), bold=True)
    yield from overview.particulars(session)
    for number, event in enumerate(events):
        when = " ".join(filter(None, [overview.second(event.at), event.agent]))
        gap = "" if brief and number else "\n"
        yield f"{gap}{when}  {click.style(event.title, bold=True)} · {event.detail}"
        if event.changes and not brief:
            yield "\n".join(text.body(event))
