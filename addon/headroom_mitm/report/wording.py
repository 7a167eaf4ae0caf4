"""A report in a user's words, for the terminal and the HTML page alike."""

import time
from typing import NamedTuple

from headroom_core.usage.accounts import Expense, Lever
from headroom_core.usage.report import Report, Row

ALREADY_SAVED = "whole request: it did go through Headroom, so see `headroom stats`"
EXPENSES = {
    Expense.HISTORY: "Rereading history",
    Expense.FIRST_PROMPT: "Rereading the first prompt",
    Expense.NEW_INPUT: "New input",
    Expense.OUTPUT: "Output",
    Expense.EXPIRED: "Cache expired in a break",
    Expense.NEW_MODEL: "Cache missed: model changed",
    Expense.NEW_OPENING: "Cache missed: prompt or tools changed",
    Expense.NEW_HISTORY: "Cache missed: client changed history",
    Expense.OUR_MISS: "Cache missed: Headroom changed history",
    Expense.NOT_CACHED: "Cache missed: nothing was cached",
    Expense.OTHER_MISS: "Cache missed: cause unknown",
    Expense.SIDE_WORK: "Advisors and compaction",
    Expense.REFRESHES: "Headroom's refresh requests",
}
LEVERS = {
    Lever.SHORTENING: "Shortening new results",
    Lever.REFRESHES: "Refreshing the cache in breaks",
    Lever.TRIMS: "Trimming old results",
    Lever.MARKERS: "Placing cache markers",
    Lever.REFRESH_REQUESTS: "Cost: refresh requests",
    Lever.RETRIEVAL: "Cost: retrievals and their tool",
    Lever.REWRITES: "Cost: caches written again",
    Lever.MEMORY: "Cost: memory notes",
}
LIST_PRICES = "Dollars are the provider's usage figures at list prices."
API_EQUIVALENT = "On a subscription they are API-equivalent: no bill, but a measure of how fast you use your plan."
SIMULATION = (
    "The saving is a simulation: it assumes that the model would have acted the same, and asked for no original back."
)
KEY_ASSUMED = (
    "Refreshes need an Anthropic API key, which is assumed of sessions with a five-minute cache. "
    "On a login, add --set headroom_refresh=false."
)
ONE_REQUEST = (
    "One request is too few to show a saving, which comes as shortened results are read again in later turns. "
    "Work on for a while, and then look again."
)
NOTHING_YET = (
    "No request has gone through Headroom yet. Start one with `headroom run -- claude`, "
    "or see what your past sessions would have saved with `headroom estimate`."
)
NO_USAGE = "The recordings hold no request with usage figures. Name others, or see `headroom demo`."


class Figure(NamedTuple):
    """One of the totals that a report opens with."""

    name: str
    value: str
    detail: str


class Bar(NamedTuple):
    """One part of a sum of dollars."""

    name: str
    dollars: float
    share: str
    is_waste: bool = False


def printable(text: str) -> str:
    """Text from traffic, made unable to drive a terminal or to start a line."""
    return "".join(each if each.isprintable() else "\ufffd" for each in text)


def dollars(amount: float) -> str:
    """An amount to the cent, or to a hundredth of one if it is tiny."""
    places = 4 if 0 < abs(amount) < 0.01 else 2
    sign = "-" if amount < 0 else ""
    return f"{sign}${abs(amount):,.{places}f}"


def share(percent: float | None) -> str:
    return "–" if percent is None else f"{percent:z.1f}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def period(report: Report) -> str:
    """The days that a report covers, and how much happened in them."""
    assert report.period
    days = " to ".join(dict.fromkeys(report.period))
    return f"{days}: {counted(report.total.requests, 'request')} in {counted(len(report.sessions()), 'session')}"


def why_empty(report: Report) -> str:
    """What to say, and to do next, about a report without requests."""
    if report.skipped[ALREADY_SAVED]:
        return "These conversations did go through Headroom, so see `headroom stats`."
    if report.has_earlier:
        start = time.strftime("%Y-%m-%d %H:%M", time.localtime(report.since))
        return f"No requests since {start}, but there are earlier ones. Widen --days or --since, or leave them out."
    if report.skipped:
        return "No response has had usage figures that Headroom could read. `--by reason` says why."
    return NO_USAGE if report.estimated else NOTHING_YET


def totals(report: Report) -> list[Figure]:
    """What was paid, and what was or would have been saved."""
    total = report.total
    saved = "Would have saved" if report.estimated else "Saved"
    context = Figure("Context freed", share(total.context_saved_pct), "of the average request")
    if not total.is_priced:
        tokens = Figure(saved, f"{total.net_tokens_saved:,}", "input tokens, net")
        return [Figure("Paid", "no price", "for these models"), tokens, context]
    kind = "API-equivalent" if report.logins.requests else "at list prices"
    bill = (
        "that" if report.estimated else f"the {dollars(total.paid_dollars + total.net_dollars_saved)} without Headroom"
    )
    return [
        Figure("Paid", dollars(total.really_paid_dollars), kind),
        Figure(saved, dollars(total.net_dollars_saved), f"net, {share(total.cost_saved_pct)} of {bill}"),
        context,
    ]


def expenses(report: Report) -> list[Bar]:
    """Where the money went."""
    sums = report.expenses()
    paid = sum(sums.values())
    return [
        Bar(name, sums[expense], share(100 * sums[expense] / paid), is_waste=name.startswith("Cache"))
        for expense, name in EXPENSES.items()
        if round(sums[expense], 8)
    ]


def levers(report: Report) -> list[Bar]:
    """What each lever saved, and what Headroom cost, as shares of the bill without it."""
    sums = report.levers()
    total = report.total
    bill = total.paid_dollars + total.net_dollars_saved
    return [
        Bar(name, sums[lever], share(100 * sums[lever] / bill), is_waste=sums[lever] < 0)
        for lever, name in LEVERS.items()
        if round(sums[lever], 8) and bill > 0
    ]


def levers_title(report: Report) -> str:
    return "What Headroom would have saved" if report.estimated else "What Headroom saved"


def remarks(report: Report) -> list[str]:
    """What a reader has to know about the figures."""
    total = report.total
    found = []
    if total.requests == 1:
        found.append(ONE_REQUEST)
    if report.estimated:
        found.append(SIMULATION)
    else:
        found.append(
            f"{share(total.cache_hit_pct)} of input came from the cache. The model asked for "
            f"{counted(report.retrievals, 'original')}."
        )
    if report.estimated and report.refreshes:
        found.append(KEY_ASSUMED)
    if left_out := report.skipped[ALREADY_SAVED]:
        found.append(f"Left out: {counted(left_out, 'request')} that did go through Headroom. See `headroom stats`.")
    found.append(f"{LIST_PRICES} {API_EQUIVALENT}" if report.logins.requests else LIST_PRICES)
    if report.unpriced_models:
        names = ", ".join(printable(name) or "(unknown)" for name in report.unpriced_models)
        found.append(
            f"No price is known for {names}, whose tokens are counted and whose dollars are not. "
            "Give one in prices.toml, in Headroom's configuration folder."
        )
    return found


def headlines(report: Report) -> list[str]:
    """The saving in a sentence for each way of paying, as `headroom run` ends with it."""
    logins = report.logins
    keys = report.keys
    if logins.requests and keys.requests:
        return [
            f"On logins and subscription clients, saved {_of_usage(logins)}",
            f"On API keys, saved {_of_bill(keys)}",
        ]
    if logins.requests:
        return [f"Saved {_of_usage(logins)}"]
    if keys.requests:
        return [f"Saved {_of_bill(keys)}"]
    return ["No requests with usage figures were recorded."]


def _of_usage(row: Row) -> str:
    context = f"{share(row.context_saved_pct)} of the context window"
    if not row.is_priced:
        return f"{context}, net ({_requests(row)})."
    worth = f"{dollars(row.net_dollars_saved)} API-equivalent"
    return f"{share(row.cost_saved_pct)} of usage and {context}, net ({worth}, {_requests(row)})."


def _of_bill(row: Row) -> str:
    if not row.is_priced:
        return f"{row.net_tokens_saved:,} input tokens, net ({_requests(row)})."
    return f"{dollars(row.net_dollars_saved)} ({share(row.cost_saved_pct)} of the bill), net ({_requests(row)})."


def _requests(row: Row) -> str:
    if row.unpriced_requests:
        return f"{counted(row.requests, 'request')}, {row.unpriced_requests:,} on models without a price"
    return counted(row.requests, "request")
