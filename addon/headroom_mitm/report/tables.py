"""The tables of a report, which `--by` names."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from headroom_core.usage import accounts
from headroom_core.usage.codes import worded
from headroom_core.usage.manifest import THINKING, TRIM_COMPRESSOR, USER_TEXT
from headroom_core.usage.report import BY_CAUSE, BY_REQUEST, Report
from headroom_core.usage.rows import Row
from headroom_mitm.report.wording import dollars, name_from_traffic, printable, share, tokens, why_dear

NAMES = (*BY_REQUEST, *BY_CAUSE, "reason", "drift")
AXES = {"system": "the system prompt", "tools": "the tools", "history": "the history"}
NOT_TOOLS = {
    USER_TEXT: "Text that you pasted",
    THINKING: "Old reasoning, which trims left out",
    accounts.CACHE: "Cache refreshes, markers and rewrites",
    accounts.EXTRA_TURNS[0]: "Extra turns to retrieve originals",
    accounts.OUR_CALLS[0]: "The model's calls for originals",
    accounts.LOWER_TIER[0]: "Long-context surcharges avoided",
}
"""These two give a user's words for names in the manifest and in the accounts."""
PARTLY_PRICED = "*"
NOTES = {
    "tool": "Paid is about what a tool's results cost to send, and to reread in later requests.",
    PARTLY_PRICED: "* Leaves out requests without a price.",
}


class Table(NamedTuple):
    """Rows of text under a title."""

    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1
    """How many columns, from the left, hold words and not figures."""
    details: Sequence[str] = ()
    """A line to go under each row, if the rows have any."""
    note: str = ""


def table_of(report: Report, name: str, most: int | None = None) -> Table:
    """The table with this name, cut to its first rows if there are more than `most`."""
    if name == "reason":
        return _counts("Why results went out whole", "reason", report.skipped, worded)
    if name == "drift":
        return _counts("Changes to what had been sent", "what changed", report.drift, _drift)
    rows = report.rows(name)
    shown = rows[:most]
    title = f"By {name}"
    if len(shown) < len(rows):
        title += f" ({len(shown)} of {len(rows):,})"
    saved = "would save" if report.estimated else "saved"
    notes = [NOTES[name]] if name in NOTES else []
    if any(row.is_priced and row.unpriced_requests for _, row in shown):
        notes.append(NOTES[PARTLY_PRICED])
    note = " ".join(notes)
    if name == "tool":
        cells = [[_label(name, key), _paid(row) if row.paid_dollars else "–", _saved(row)] for key, row in shown]
        return Table(title, [name, "paid", saved], cells, note=note)
    if name == "compressor":
        cells = [[_label(name, key), f"{row.net_tokens_saved:,}", _saved(row)] for key, row in shown]
        return Table(title, [name, "tokens spared", saved], cells, note=note)
    header = [name, "requests", "paid", saved, "% saved"]
    cells = [[_label(name, key), f"{row.requests:,}", *_money(row)] for key, row in shown]
    details = _about_sessions(report, [key for key, _ in shown]) if name == "session" else []
    return Table(title, header, cells, details=details, note=note)


def _label(dimension: str, key: str) -> str:
    if dimension == "compressor":
        key = ", ".join("trims" if name == TRIM_COMPRESSOR else worded(name) for name in key.split("+"))
    elif dimension == "tool":
        key = NOT_TOOLS.get(key, key)
    elif dimension == "user":
        key = key or "(no name)"
    elif dimension == "project" and Path(key).is_relative_to(Path.home()):
        key = str("~" / Path(key).relative_to(Path.home()))
    return name_from_traffic(key)


def _about_sessions(report: Report, names: Sequence[str]) -> list[str]:
    sessions = report.sessions()
    lines = []
    for session in map(sessions.__getitem__, names):
        folder = re.split(r"[/\\]", session.project)[-1]
        where = f" in {name_from_traffic(folder)}" if folder else ""
        lines.append(f"{session.day}{where}: {why_dear(session)}")
    return lines


def _money(row: Row) -> list[str]:
    return [_paid(row), _saved(row), share(row.cost_saved_pct)]


def _paid(row: Row) -> str:
    return _marked(row.paid_dollars, row) if row.is_priced else "no price"


def _saved(row: Row) -> str:
    return _marked(row.net_dollars_saved, row) if row.is_priced else tokens(row.net_tokens_saved)


def _marked(amount: float, row: Row) -> str:
    return dollars(amount) + (PARTLY_PRICED if row.unpriced_requests else "")


def _drift(key: str) -> str:
    axis, comma, cause = key.partition(",")
    return AXES.get(axis, axis) + comma + cause


def _counts(title: str, subject: str, by_code: Counter[str], words_for: Callable[[str], str]) -> Table:
    counts: Counter[str] = Counter()
    for code, count in by_code.items():
        counts[printable(words_for(code))] += count
    return Table(title, [subject, "count"], [[words, f"{count:,}"] for words, count in counts.most_common()])
