"""`headroom audit`: list recent sessions, or show all that the model saw in a changed form in one of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import click
import msgspec

from headroom_core.store.base import Store
from headroom_mitm import files
from headroom_mitm.audit import overview, text
from headroom_mitm.audit.events import AuditEvent
from headroom_mitm.audit.sessions import StoredSession, events_in, sessions_in
from headroom_mitm.cli.common import Config, configured, for_users
from headroom_mitm.cli.period import period_options
from headroom_mitm.report.tables import Table
from headroom_mitm.report.text import table
from headroom_mitm.report.wording import counted, printable

LISTED = 20
NO_SESSION = "No session has gone through Headroom yet. Start one with `headroom run -- claude`."


@click.command()
@click.argument("name", metavar="[SESSION]", default="")
@period_options
@click.option("--brief", is_flag=True, help="One line for each event, without the texts.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write a page, with texts side by side.")
@click.option("--json", "as_json", is_flag=True, help="Print every event, with its exact texts, as JSON.")
@configured
@for_users
def audit(
    config: Config, stores: Mapping[str, Store], name: str, since: float, brief: bool, html: Path | None, as_json: bool
) -> None:
    """Show all that the model saw in a changed form.

    SESSION is the client's own id, the start of one, or `last`. Without it, the latest sessions are listed.
    """
    if not name and (brief or html or as_json):
        raise click.UsageError("Name a session: its id, the start of that, or `last`.")
    if name and since:
        raise click.UsageError("--days and --since are for the list of sessions.")
    if html and not html.parent.is_dir():
        raise click.BadParameter(f"There is no folder {html.parent}.", param_hint="--html")
    sessions = [session for user, store in stores.items() for session in sessions_in(store, user)]
    sessions.sort(key=lambda session: session.last_active, reverse=True)
    if not name:
        click.echo(_listing(sessions, since))
        return
    session = _named(sessions, name.strip().lower())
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


def _listing(sessions: Sequence[StoredSession], since: float) -> str:
    if not sessions:
        return NO_SESSION
    shown = [session for session in sessions if session.last_active >= since] if since else sessions[:LISTED]
    title = f"The latest {len(shown):,} of {counted(len(sessions), 'session')}"
    return f"{_table(title, shown)}\n\nSee one with `headroom audit SESSION`, or `headroom audit last`."


def _named(sessions: Sequence[StoredSession], name: str) -> StoredSession:
    """The one session that the user means."""
    if not sessions:
        raise click.ClickException(NO_SESSION)
    if name == "last":
        return sessions[0]
    client, _, start = name.rpartition("/")
    found = [each for each in sessions if each.id.lower().startswith(start) and client in ("", each.client)]
    found = [each for each in found if each.id.lower() == start] or found
    if not found:
        raise click.ClickException(f"No session's id begins with {printable(name)}. `headroom audit` lists them.")
    if len(found) > 1:
        title = f"{len(found):,} sessions begin with {start}. Give more of the id, CLIENT/ID, or --user."
        raise click.ClickException(_table(title, found[:LISTED]))
    return found[0]


def _table(title: str, sessions: Sequence[StoredSession]) -> str:
    return table(Table(title, overview.COLUMNS, overview.rows(sessions), overview.TEXT_COLUMNS))


def _parts(session: StoredSession, events: Iterable[AuditEvent], brief: bool) -> Iterator[str]:
    yield click.style(overview.headline(session), bold=True)
    yield from overview.particulars(session)
    for number, event in enumerate(events):
        when = " ".join(filter(None, [overview.second(event.at), event.agent]))
        gap = "" if brief and number else "\n"
        yield f"{gap}{when}  {click.style(event.title, bold=True)} · {event.detail}"
        if event.changes and not brief:
            yield "\n".join(text.body(event))
