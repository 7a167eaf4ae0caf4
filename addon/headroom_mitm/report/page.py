"""A report as one HTML page, which fetches nothing and runs no script."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from jinja2 import Environment, PackageLoader

from headroom_core.usage.report import Report
from headroom_core.usage.rows import Row
from headroom_mitm.report import tables, wording

TABLES = ("tool", "session", "user", "project", "model", "client", "month", "day")
MOST_ROWS = 15
MOST_DAYS = 92
"""A longer period is charted by month."""


class Column(NamedTuple):
    """One day or month of the chart of savings over time."""

    name: str
    value: float
    label: str


def render(report: Report, by: Sequence[str], advice: Sequence[str] = ()) -> str:
    """The page, with the tables that were asked for in full, or else with the tops of the usual ones."""
    environment = Environment(loader=PackageLoader("headroom_mitm", "."), autoescape=True, trim_blocks=True)
    template = environment.get_template("report/page.html")
    if not report.total.requests:
        return template.render(why_empty=wording.why_empty(report))
    usual = [name for name in TABLES if name != "user" or len(report.rows(name)) > 1]
    shown = [tables.table_of(report, name, None if by else MOST_ROWS) for name in by or usual]
    return template.render(
        estimated=report.estimated,
        period=wording.period(report),
        totals=wording.totals(report),
        dearest_tools=wording.dearest_tools(report),
        expenses=wording.expenses(report),
        levers_title=wording.levers_title(report),
        levers=wording.levers(report),
        columns=_over_time(report),
        tables=[table for table in shown if table.rows],
        remarks=wording.remarks(report),
        advice_title=wording.ADVICE_TITLE,
        advice=[wording.printable(line) for line in advice],
        dollars=wording.dollars,
    )


def _over_time(report: Report) -> list[Column]:
    """The saving of every day or month of the period, idle ones too."""
    assert report.period
    first, last = map(date.fromisoformat, report.period)
    names = [(first + timedelta(offset)).isoformat() for offset in range((last - first).days + 1)]
    dimension = "day"
    if len(names) > MOST_DAYS:
        dimension = "month"
        names = list(dict.fromkeys(name[:7] for name in names))
    rows = dict(report.rows(dimension))
    saved = {name: rows.get(name, Row()) for name in names}
    if report.total.is_priced:
        return [
            Column(name, row.net_dollars_saved, wording.dollars(row.net_dollars_saved)) for name, row in saved.items()
        ]
    return [Column(name, row.net_tokens_saved, f"{row.net_tokens_saved:,} tokens") for name, row in saved.items()]
