"""The tables of a report, which `--by` names."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from headroom_core.usage.report import BY_CAUSE, BY_REQUEST, Report, Row
from headroom_mitm.report.wording import dollars, printable, share

NAMES = (*BY_REQUEST, *BY_CAUSE, "reason", "drift")
COMPRESSORS = {
    "colour": "colour codes",
    "deep": "trims",
    "diff": "diffs",
    "html": "web pages",
    "json": "JSON",
    "listing": "file listings",
    "log": "logs",
    "numbered": "padded line numbers",
    "outline": "outlines of code",
    "references": "repeated text",
    "screen": "terminal screens",
    "search": "search results",
    "snapshot": "page snapshots",
    "wrapper": "client bookkeeping",
}
REASONS = {
    "token gate": "too little to gain",
    "repeated call": "the agent repeated its call",
    "chosen range": "the agent chose those lines",
    "time budget": "out of time",
    "excluded": "the tool is in headroom_exclude",
    "target gone": "what it pointed at is gone",
}
AXES = {"system": "the system prompt", "tools": "the tools", "history": "the history"}
"""These three give a user's words for names in the manifest. Other names are clear as they are."""


class Table(NamedTuple):
    """Rows of text under a title."""

    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1
    """How many columns, from the left, hold words and not figures."""


def table_of(report: Report, name: str, most: int | None = None) -> Table:
    """The table with this name, cut to its first rows if there are more than `most`."""
    if name == "reason":
        reasons = Counter({REASONS.get(reason, reason): count for reason, count in report.skipped.items()})
        return _counts("Why results went out whole", "reason", reasons)
    if name == "drift":
        changes = Counter({_drift(key): count for key, count in report.drift.items()})
        return _counts("Changes to the start of a prompt", "what changed", changes)
    rows = report.rows(name)
    shown = rows[:most]
    title = f"By {name}"
    if len(shown) < len(rows):
        title += f" ({len(shown)} of {len(rows):,})"
    saved = "would save" if report.estimated else "saved"
    if name in BY_CAUSE:
        cells = [[_label(name, key), f"{row.net_tokens_saved:,}", _worth(row)] for key, row in shown]
        return Table(title, [name, "tokens spared", saved], cells)
    figures = ["requests", "paid", saved, "share"]
    if name != "session":
        return Table(title, [name, *figures], [[_label(name, key), *_figures(row)] for key, row in shown])
    sessions = report.sessions()
    cells = [
        [_label(name, key), sessions[key][0], _folder_name(sessions[key][1]), *_figures(row)] for key, row in shown
    ]
    return Table(title, [name, "began", "project", *figures], cells, text_columns=3)


def compressor_names(names: Iterable[str]) -> str:
    """What these compressors worked on, in a user's words."""
    return ", ".join(COMPRESSORS.get(name, name) for name in names)


def _label(dimension: str, key: str) -> str:
    if dimension == "compressor":
        key = compressor_names(key.split("+"))
    elif dimension == "project" and Path(key).is_relative_to(Path.home()):
        key = str("~" / Path(key).relative_to(Path.home()))
    return printable(key) or "(unknown)"


def _folder_name(project: str) -> str:
    return printable(re.split(r"[/\\]", project)[-1]) or "(unknown)"


def _figures(row: Row) -> list[str]:
    if not row.is_priced:
        return [f"{row.requests:,}", "no price", f"{row.net_tokens_saved:,} tokens", "–"]
    return [f"{row.requests:,}", dollars(row.really_paid_dollars), _worth(row), share(row.cost_saved_pct)]


def _worth(row: Row) -> str:
    return dollars(row.net_dollars_saved) if row.is_priced else "no price"


def _drift(key: str) -> str:
    axis, comma, cause = key.partition(",")
    return AXES.get(axis, axis) + comma + cause


def _counts(title: str, subject: str, counts: Counter[str]) -> Table:
    return Table(title, [subject, "count"], [[printable(key), f"{count:,}"] for key, count in counts.most_common()])
