"""A session in a few words: the lines that its audit opens with, and its row in the list."""

import re
import time
from collections.abc import Sequence

from headroom_core.tools.retrieve import RETRIEVE
from headroom_core.usage.manifest import THINKING, Action
from headroom_mitm.audit import words
from headroom_mitm.audit.sessions import StoredSession
from headroom_mitm.report.wording import counted, printable

COLUMNS = ["last active", "session", "client", "project", "requests", "edits", "left out", "trims"]
TEXT_COLUMNS = 4


def headline(session: StoredSession) -> str:
    """How many edits left something out, and what trims took."""
    if session.held_out:
        return "Nothing was left out: a trial held this session out, so it went through untouched."
    lines = session.lines()
    edits, omissions = _edit_counts(session)
    parts = [f"{omissions:,} of {counted(edits, 'edit')} left something out" if edits else "No new result was edited"]
    if trims := _trim_count(session):
        tools = [line.tool for line in lines if line.action is Action.TRIMMED]
        results = counted(len(tools) - tools.count(THINKING), "old result")
        parts.append(f"{counted(trims, 'trim')} took {results}{' and reasoning' if THINKING in tools else ''}")
    if omissions or trims:
        parts.append(f"the model asked for {counted(sum(line.tool == RETRIEVE.name for line in lines), 'original')}")
    return "; ".join(parts) + "."


def particulars(session: StoredSession) -> list[str]:
    """Whose session it was, and when."""
    requests = session.requests
    whose = [session.user, session.id, session.client, words.credential(requests[-1]), session.project]
    period = " to ".join(dict.fromkeys([minute(requests[0].at), minute(requests[-1].at)]))
    found = [printable(" · ".join(filter(None, whose))), f"{period} · {counted(len(requests), 'request')}"]
    if requests[0].has_earlier_edits:
        found.append("It began with edits in its history. They are in the audit of the session that it goes on from.")
    return found


def rows(sessions: Sequence[StoredSession]) -> list[list[str]]:
    """A row of `COLUMNS` for each session."""
    return [
        [
            minute(session.last_active),
            f"{session.id} {session.user}".strip(),
            session.client,
            printable(re.split(r"[/\\]", session.project)[-1]),
            f"{len(session.requests):,}",
            *_figures(session),
        ]
        for session in sessions
    ]


def minute(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))


def second(at: float) -> str:
    return time.strftime("%b %d %H:%M:%S", time.localtime(at))


def _figures(session: StoredSession) -> list[str]:
    if session.held_out:
        return ["held out", "", ""]
    return [f"{count:,}" for count in (*_edit_counts(session), _trim_count(session))]


def _edit_counts(session: StoredSession) -> tuple[int, int]:
    """How many new results were shortened, and how many of those lost something."""
    shortened = [line for line in session.lines() if line.action is Action.SHORTENED]
    return len(shortened), sum(bool(line.hash) for line in shortened)


def _trim_count(session: StoredSession) -> int:
    return sum(manifest.trim is not None for manifest in session.once_each())
