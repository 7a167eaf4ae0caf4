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
PROJECTS_IN_OVERVIEW = 5


def render(report: Report, by: Sequence[str]) -> str:
    """The totals, and then the overview, or else the tables that were asked for."""
    asked = [table(tables.table_of(report, name)) for name in by]
    if not report.total.requests:
        return "\n\n".join([_wrapped(wording.why_empty(report)), *asked])
    parts = [_bold(wording.period(report)), _totals(report), *(asked or _overview(report))]
    remarks = wording.remarks(report)
    if not by:
        remarks.append(f"More: --by {', '.join(tables.NAMES)}; --html FILE; --json.")
    return "\n\n".join([*parts, "\n".join(map(_wrapped, remarks))])


def table(shown: Table) -> str:
    """A table, with its words to the left and its figures to the right."""
    if not shown.rows:
        return f"{_bold(shown.title)}\n  none"
    return "\n".join([_bold(shown.title), *_aligned([shown.header, *shown.rows], shown.text_columns)])


def _totals(report: Report) -> str:
    figures = wording.totals(report)
    lines = _aligned([[figure.name, figure.value] for figure in figures])
    return "\n".join(f"{_bold(line)}  {figure.detail}" for line, figure in zip(lines, figures, strict=True))


def _overview(report: Report) -> list[str]:
    charts = {"Where the money went": wording.expenses(report), wording.levers_title(report): wording.levers(report)}
    bars = [bar for chart in charts.values() for bar in chart]
    lines = _aligned([[bar.name, wording.dollars(bar.dollars), bar.share] for bar in bars])
    drawn = iter(f"{line}  {_stroke(bar, bars)}".rstrip() for line, bar in zip(lines, bars, strict=True))
    parts = ["\n".join([_bold(title), *(next(drawn) for _ in chart)]) for title, chart in charts.items() if chart]
    projects = tables.table_of(report, "project", PROJECTS_IN_OVERVIEW)
    if len(projects.rows) > 1:
        parts.append(table(projects))
    return parts


def _stroke(bar: Bar, among: Sequence[Bar]) -> str:
    return "█" * round(BAR_WIDTH * bar.dollars / max(abs(each.dollars) for each in among))


def _aligned(rows: Sequence[Sequence[str]], text_columns: int = 1) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = ["<"] * text_columns + [">"] * len(widths)
    return [
        "".join(f"  {cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=False)).rstrip()
        for row in rows
    ]


def _wrapped(sentences: str) -> str:
    return textwrap.fill(sentences, WIDTH, break_on_hyphens=False)


def _bold(line: str) -> str:
    return click.style(line, bold=True)
