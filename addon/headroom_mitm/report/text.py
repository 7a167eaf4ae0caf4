"""A report for the terminal."""

import textwrap
from collections.abc import Sequence

import click

from headroom_core.usage.report import Report
from headroom_mitm.report import tables, wording
from headroom_mitm.report.tables import Table
from headroom_mitm.report.wording import Bar

WIDTH = 88
BAR_WIDTH = 24
OVERVIEW = {"user": 5, "project": 5, "session": 3}
"""The tables of the overview, with their numbers of rows."""


def render(report: Report, by: Sequence[str], advice: Sequence[str] = ()) -> str:
    """The totals, and then the overview and the advice, or else the tables that were asked for."""
    asked = [table(tables.table_of(report, name)) for name in by]
    if not report.total.requests:
        return "\n\n".join([wrapped(wording.why_empty(report)), *asked])
    parts = [_bold(wording.period(report)), _totals(report), *(asked or _overview(report))]
    remarks = wording.remarks(report)
    if not by:
        remarks.append(f"More: --by {', '.join(tables.NAMES)}; --html FILE; --json.")
    parts.append("\n".join(map(wrapped, remarks)))
    if advice:
        lines = [wrapped(wording.printable(line), indent=2) for line in advice]
        parts.append("\n".join([_bold(wording.ADVICE_TITLE), *lines]))
    return "\n\n".join(parts)


def table(shown: Table) -> str:
    """A table, with its words to the left and its figures to the right."""
    if not shown.rows:
        return f"{_bold(shown.title)}\n  none"
    header, *rows = _aligned([shown.header, *shown.rows], shown.text_columns)
    if shown.details:
        rows = [f"{row}\n{wrapped(detail, indent=4)}" for row, detail in zip(rows, shown.details, strict=True)]
    note = [wrapped(shown.note, indent=2)] if shown.note else []
    return "\n".join([_bold(shown.title), header, *rows, *note])


def _totals(report: Report) -> str:
    figures = wording.totals(report)
    heads = _aligned([[figure.name, figure.value] for figure in figures])
    lines = []
    for head, figure in zip(heads, figures, strict=True):
        lines.append(f"{click.style(head, bold=True, fg='red' if figure.is_loss else None)}  {figure.detail}")
        lines += [wrapped(note, indent=len(head) + 2) for note in figure.notes]
    if tools := wording.dearest_tools(report):
        lines += ["", wrapped(tools, indent=2)]
    return "\n".join(lines)


def _overview(report: Report) -> list[str]:
    charts = {"Where the money went": wording.expenses(report), wording.levers_title(report): wording.levers(report)}
    bars = [bar for chart in charts.values() for bar in chart]
    lines = _aligned([[bar.name, wording.dollars(bar.dollars), bar.share] for bar in bars])
    drawn = iter(f"{line}  {_stroke(bar, bars)}".rstrip() for line, bar in zip(lines, bars, strict=True))
    parts = ["\n".join([_bold(title), *(next(drawn) for _ in chart)]) for title, chart in charts.items() if chart]
    tops = [tables.table_of(report, name, most) for name, most in OVERVIEW.items()]
    return parts + [table(top) for top in tops if len(top.rows) > 1]


def _stroke(bar: Bar, among: Sequence[Bar]) -> str:
    return "█" * round(BAR_WIDTH * bar.dollars / max(abs(each.dollars) for each in among))


def _aligned(rows: Sequence[Sequence[str]], text_columns: int = 1) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = ["<"] * text_columns + [">"] * len(widths)
    return [
        "".join(f"  {cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=False)).rstrip()
        for row in rows
    ]


def wrapped(sentences: str, indent: int = 0) -> str:
    """Prose, filled to the width of a report."""
    margin = " " * indent
    return textwrap.fill(sentences, WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False)


def _bold(line: str) -> str:
    return click.style(line, bold=True)
