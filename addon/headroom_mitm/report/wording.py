"""A report in words and tables, for the terminal and the HTML page alike."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from headroom_core.usage.report import BY_CAUSE, Report, Row

METHOD = (
    "Net of Headroom's own tools and retrievals. Usage is the provider's; spared tokens are counted in o200k_base and "
    "priced at list price, in the cache tier in which they would have been billed."
)
ESTIMATE = "This is a simulation: it assumes that the model would have acted the same, and asked for no original back."
UNPRICED = "A model without a price shows tokens only. Give it one in prices.toml, in Headroom's configuration folder."


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    bars: list[float]
    """For each row, the number that a chart of the table shows."""


def printable(text: str) -> str:
    """Text from traffic, made unable to drive a terminal or to start a line."""
    return "".join(each if each.isprintable() else "\ufffd" for each in text)


def headlines(report: Report) -> list[str]:
    lines, verb = [], "would have saved" if report.estimated else "saved"
    if (row := report.logins).requests:
        usage = f"{_share(row.cost_saved_pct)} of usage and " if row.is_priced else ""
        worth = f"{_dollars(row.net_dollars_saved)} API-equivalent, " if row.is_priced else ""
        context = f"{_share(row.context_saved_pct)} of the context window"
        lines.append(f"{verb} {usage}{context}, net ({worth}{_requests(row)}).")
    if (row := report.keys).requests:
        cost = f"{_dollars(row.net_dollars_saved)} ({_share(row.cost_saved_pct)} of the bill)"
        lines.append(
            f"{verb} {cost if row.is_priced else f'{row.net_tokens_saved:,} input tokens'}, net ({_requests(row)})."
        )
    if len(lines) > 1:
        return [f"On logins and subscription clients, {lines[0]}", f"On API keys, {lines[1]}"]
    return [line[0].upper() + line[1:] for line in lines] or ["No requests with usage figures were recorded."]


def remarks(report: Report) -> list[str]:
    health = f"Cache hit rate: {_share(report.total.cache_hit_pct)}. Retrievals: {report.retrievals:,}."
    prices = [UNPRICED] if report.total.unpriced_requests else []
    return [ESTIMATE if report.estimated else health, METHOD, *prices] if report.total.requests else []


def tables(report: Report, dimensions: Iterable[str], most: int | None) -> Iterator[Table]:
    dollars = "$ (API-equiv.)" if report.logins.requests else "$"
    for name in dimensions:
        if rows := report.rows(name):
            shown = rows[:most]
            title = f"By {name}" + (f" ({len(shown)} of {len(rows):,})" if len(shown) < len(rows) else "")
            header = [name, "requests", "net tokens", f"net {dollars}", "saved", "cached"]
            width = 4 if name in BY_CAUSE else len(header)
            bars = [row.net_dollars_saved if report.total.is_priced else row.net_tokens_saved for _, row in shown]
            yield Table(title, header[:width], [_cells(key, row)[:width] for key, row in shown], bars)
    yield from _counts("Drift", "what changed", report.drift)
    yield from _counts("Results sent whole", "reason", report.skipped)


def _cells(key: str, row: Row) -> list[str]:
    worth = _dollars(row.net_dollars_saved) if row.is_priced else "no price"
    shares = [_share(row.cost_saved_pct), _share(row.cache_hit_pct)]
    return [printable(key) or "(unknown)", f"{row.requests:,}", f"{row.net_tokens_saved:,}", worth, *shares]


def _counts(title: str, subject: str, counts: Counter[str]) -> Iterator[Table]:
    if pairs := counts.most_common():
        yield Table(title, [subject, "count"], [[key, f"{n:,}"] for key, n in pairs], [n for _, n in pairs])


def _requests(row: Row) -> str:
    unpriced = f", {row.unpriced_requests:,} on models without a price" if row.unpriced_requests else ""
    return f"{row.requests:,} request{'s' * (row.requests != 1)}{unpriced}"


def _share(percent: float | None) -> str:
    return "–" if percent is None else f"{percent:z.1f}%"


def _dollars(amount: float) -> str:
    return f"{'-' * (amount < 0)}${abs(amount):,.{2 if abs(amount) >= 0.1 else 4}f}"
