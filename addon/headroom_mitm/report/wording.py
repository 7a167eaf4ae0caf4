"""A report in a user's words, for the terminal and the HTML page alike."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from headroom_core.usage.accounts import Expense, Lever
from headroom_core.usage.report import Report
from headroom_core.usage.rows import Row, SessionCosts

ALREADY_SAVED = "whole request: it did go through Headroom, so see `headroom stats`"
EXPENSES = {
    Expense.HISTORY: "Rereading history",
    Expense.FIRST_PROMPT: "Rereading the first prompt",
    Expense.NEW_INPUT: "New input",
    Expense.OUTPUT: "Output",
    Expense.EXPIRED: "Cache expired in a break",
    Expense.NEW_MODEL: "Cache missed: model or speed changed",
    Expense.NEW_OPENING: "Cache missed: prompt or tools changed",
    Expense.NEW_HISTORY: "Cache missed: client changed history",
    Expense.LONG_TURN: "Cache missed: many calls in one turn",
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
LIST_PRICES = "Dollars are the provider's usage figures at list prices. A % saved is of the bill without Headroom."
API_EQUIVALENT = "On a login, dollars are API-equivalent: what the same requests would cost with an API key."
ADVICE_TITLE = "Apart from that: your clients' own settings"
DEAREST_TOOLS = 3
LONGEST_NAME = 80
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
NONE_RECORDED = "No requests with usage figures were recorded."
NO_USAGE = "The recordings hold no request with usage figures. Name others, or see `headroom demo`."


class Figure(NamedTuple):
    """One of the totals that a report opens with."""

    name: str
    value: str
    detail: str
    notes: Sequence[str] = ()
    """What it leaves out, or depends on."""
    is_loss: bool = False


class Bar(NamedTuple):
    """One part of a sum of dollars."""

    name: str
    dollars: float
    share: str
    is_waste: bool = False


def printable(text: str) -> str:
    """Text from traffic, made unable to drive a terminal or to start a line."""
    return "".join(each if each.isprintable() else "\ufffd" for each in text)


def name_from_traffic(text: str) -> str:
    """The name of a model, a tool, a project or a session, cut in its middle if it is absurdly long."""
    if len(text) > LONGEST_NAME:
        text = f"{text[: LONGEST_NAME // 2]}…{text[-LONGEST_NAME // 2 + 1 :]}"
    return printable(text) or "(unknown)"


def dollars(amount: float) -> str:
    """An amount to the cent, or to a hundredth of one if it is tiny."""
    amount = round(amount, 4)
    places = 4 if 0 < abs(amount) < 0.01 else 2
    sign = "-" if amount < 0 else ""
    return f"{sign}${abs(amount):,.{places}f}"


def share(percent: float | None) -> str:
    return "–" if percent is None else f"{percent:z.1f}%"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def tokens(count: int) -> str:
    """A number of tokens, in few characters."""
    if abs(count) >= 1_000_000:
        return f"{count / 1e6:,.1f}M tokens"
    if abs(count) >= 10_000:
        return f"{count / 1e3:,.0f}k tokens"
    return f"{count:,} tokens"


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
    figures = [_paid(report, total), _saved(report, total)]
    if (on_plan := report.plan_saved_pct) is not None:
        figures.append(_on_plan(report, on_plan))
    freed = total.context_saved_pct or 0.0
    name = "Context added" if freed < 0 else "Context freed"
    return [*figures, Figure(name, share(abs(freed)), "of the average request")]


def _paid(report: Report, total: Row) -> Figure:
    notes = []
    if report.unpriced_models:
        names = ", ".join(map(name_from_traffic, report.unpriced_models))
        what = counted(total.unpriced_requests, "request") if total.unpriced_requests else "side work"
        notes.append(f"Leaves out {what}: no price is known for {names}. Give one in prices.toml.")
    if report.uncounted_requests:
        notes.append(f"Leaves out {counted(report.uncounted_requests, 'request')} without usage figures.")
    if proxied := report.skipped[ALREADY_SAVED]:
        notes.append(f"Leaves out {counted(proxied, 'request')} that did go through Headroom: see headroom stats.")
    if underpriced := report.underpriced_requests:
        notes.append(f"Leaves out fast mode's surcharge, which is unknown, on {counted(underpriced, 'request')}.")
    if unanswered := report.unanswered_refreshes:
        notes.append(f"Takes {counted(unanswered, 'refresh', 'refreshes')} without an answer to have read the cache.")
    if not total.is_priced:
        return Figure("Paid", "no price", "for these models", notes)
    kind = "at list prices"
    if logins := report.logins.paid_dollars:
        kind += f", of which {dollars(logins)} is API-equivalent" if report.keys.requests else ", API-equivalent"
    return Figure("Paid", dollars(total.paid_dollars), kind, notes)


def _saved(report: Report, total: Row) -> Figure:
    saved = total.net_dollars_saved if total.is_priced else total.net_tokens_saved
    name = "Lost" if saved < 0 else "Saved"
    if report.estimated:
        name = f"Would have {name.lower()}"
    if not total.is_priced:
        return Figure(name, f"{abs(saved):,}", "input tokens, net", is_loss=saved < 0)
    bill = "that" if report.estimated else f"the {dollars(total.dollars_without_headroom)} without Headroom"
    detail = f"net, {share(abs(total.cost_saved_pct or 0))} {'on top of' if saved < 0 else 'of'} {bill}"
    notes = []
    # A trim is also credited with what the views of the results that it took had been saving.
    trims = report.levers()[Lever.TRIMS]
    if 0 < trims < saved:
        notes.append(f"Up to {dollars(trims)} of it, or {trims / saved:.0%}, needs trims.")
    elif 0 < saved <= trims:
        notes.append("All of it may need trims.")
    if total.unpriced_requests:
        notes.append(f"Leaves out the {counted(total.unpriced_requests, 'request')} without a price.")
    if report.changed_openings:
        starts = counted(report.changed_openings, "cold start")
        notes.append(f"Leaves out what Headroom's tool cost on {starts}, by changing an opening that all users share.")
    return Figure(name, dollars(abs(saved)), detail, notes, is_loss=saved < 0)


def _on_plan(report: Report, percent: float) -> Figure:
    weights = report.weights
    listed = report.logins.cost_saved_pct or 0.0
    detail = f"{_verb(percent)} on logins, against {share(abs(listed))} {_verb(listed)} at list prices"
    note = f"An estimate: it weighs a cache read at {weights.read:g} of input, and a write at {weights.write:g}."
    return Figure("On your plan", share(abs(percent)), detail, [note], is_loss=percent < 0)


def dearest_tools(report: Report) -> str:
    """The tools whose results cost most to send and to reread, in a sentence. It is empty if none cost anything."""
    paid = report.total.paid_dollars
    dearest = [(tool, cost) for tool, cost in report.tool_costs().items() if cost > 0][:DEAREST_TOOLS]
    parts = [f"{name_from_traffic(tool)} {dollars(cost)} ({cost / paid:.0%})" for tool, cost in dearest]
    return f"Dearest tools, by about what their results cost: {', '.join(parts)}." if parts else ""


def why_dear(session: SessionCosts) -> str:
    """A session's models, its size, and what it lost to expiries and to other misses."""
    models = " and ".join(name_from_traffic(model) for model, _ in session.models.most_common(2))
    parts = [models, f"up to {tokens(session.largest_request)}"]
    others = dict(session.miss_dollars)
    if expiries := session.misses[Expense.EXPIRED]:
        parts.append(counted(expiries, "expiry", "expiries") + _costing(others.pop(Expense.EXPIRED)))
    if others:
        count = session.misses.total() - expiries
        cause = EXPENSES[max(others, key=others.__getitem__)].partition(": ")[2]
        mostly = "mostly " if len(others) > 1 else ""
        parts.append(f"{counted(count, 'miss', 'misses')}{_costing(sum(others.values()))} ({mostly}{cause})")
    return ", ".join(parts)


def _costing(amount: float) -> str:
    return f" for {dollars(amount)}" if amount else ""


def expenses(report: Report) -> list[Bar]:
    """Where the money went."""
    sums = report.expenses()
    paid = sum(sums.values())
    return [
        Bar(name, sums[expense], share(100 * sums[expense] / paid), is_waste=name.startswith("Cache"))
        for expense, name in EXPENSES.items()
        if round(sums[expense], 4)
    ]


def levers(report: Report) -> list[Bar]:
    """What each lever saved, and what Headroom cost, as shares of the bill without it."""
    sums = report.levers()
    bill = report.total.dollars_without_headroom
    return [
        Bar(name, sums[lever], share(100 * sums[lever] / bill), is_waste=sums[lever] < 0)
        for lever, name in LEVERS.items()
        if round(sums[lever], 4) and bill > 0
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
    found.append(f"{LIST_PRICES} {API_EQUIVALENT}" if report.logins.requests else LIST_PRICES)
    return found


def headlines(report: Report) -> list[str]:
    """The saving or the loss in a sentence for each way of paying, as `headroom run` ends with it."""
    sentences = {}
    if (logins := report.logins).requests:
        sentences["On logins"] = _of_plan(logins, report.plan_saved_pct)
    if (keys := report.keys).requests:
        sentences["On API keys"] = _of_bill(keys)
    if len(sentences) > 1:
        return [f"{where}, {sentence}" for where, sentence in sentences.items()]
    return [each[0].upper() + each[1:] for each in sentences.values()] or [NONE_RECORDED]


def _of_plan(row: Row, on_plan: float | None) -> str:
    if on_plan is None:
        return _of_bill(row)
    plan = f"about {share(abs(on_plan))} {_verb(on_plan)} at a plan's weights"
    worth = f"{dollars(abs(row.net_dollars_saved))} API-equivalent"
    outcome = f"{_verb(row.net_dollars_saved)} {share(abs(row.cost_saved_pct or 0))} of usage at list prices"
    return f"{outcome}, net ({plan}, {worth}, {_requests(row)})."


def _of_bill(row: Row) -> str:
    if not row.is_priced:
        return f"{_verb(row.net_tokens_saved)} {abs(row.net_tokens_saved):,} input tokens, net ({_requests(row)})."
    amount = f"{dollars(abs(row.net_dollars_saved))} ({share(abs(row.cost_saved_pct or 0))} of the bill)"
    return f"{_verb(row.net_dollars_saved)} {amount}, net ({_requests(row)})."


def _verb(saved: float) -> str:
    return "lost" if saved < 0 else "saved"


def _requests(row: Row) -> str:
    if row.unpriced_requests:
        return f"{counted(row.requests, 'request')}, {row.unpriced_requests:,} on models without a price"
    return counted(row.requests, "request")
