"""A review as text, as JSON, and as the few lines that end a report."""

import shutil
import textwrap
import time
from collections.abc import Iterator, Sequence
from typing import Any

from headroom_mitm.advice.applied import spelt
from headroom_mitm.advice.evidence import Evidence
from headroom_mitm.advice.follow_up import FollowUp
from headroom_mitm.advice.habits import ADVISEES, HEADROOM
from headroom_mitm.advice.proposal import Proposal, some_of
from headroom_mitm.advice.review import Advice, Review
from headroom_mitm.advice.scenario import Spend
from headroom_mitm.report.wording import counted, dollars, printable, share

MAX_WIDTH = 100
TOP_ITEMS = 3
NOTHING = "Nothing that you could change would have saved 1%. Leave your settings as they are."
PLAN_WEIGHTS = (
    "On a subscription the dollars are no bill. A plan's limits seem to weigh cache reads far less, so each figure is "
    "also given at those weights, which are an estimate, and the list is in their order."
)
BILLED_BY_USAGE = "On a login, this is only for you if you are billed by usage: cache reads weigh little in a plan."
INSTEAD_OF_PROXY = (
    "This is only for you if you do not use the proxy, whose refreshes save the same money for less. "
    "It is not in the total."
)
NEXT_STEP = "To see each change and choose: headroom advise --apply"


def as_text(review: Review, evidence: Evidence, follow_ups: Sequence[FollowUp]) -> str:
    """The whole review, for a terminal."""
    blocks = [_wrapped(" ".join(_introduction(review, evidence)))]
    blocks += [item_text(item, review, f"{number}. ") for number, item in enumerate(review.advice, 1)]
    blocks.append("\n".join(map(_wrapped, _totals(review))) or NOTHING)
    if follow_ups:
        blocks.append("\n".join(["What you have applied:", *(_follow_up(each) for each in follow_ups)]))
    if any(item.proposal.changes for item in review.advice):
        blocks.append(NEXT_STEP)
    return "\n\n".join(blocks)


def item_text(item: Advice, review: Review, label: str = "") -> str:
    """One piece of advice, whole."""
    proposal = item.proposal
    lines = [_wrapped(f"{_title(proposal)}: {_saving(item.saved, review)}", label)]
    rows = {"Change": _change(proposal), "Evidence": proposal.evidence, "You give up": proposal.gives_up}
    if _needs_usage_billing(item, review):
        rows["Note"] = BILLED_BY_USAGE
    if item.instead_of_proxy:
        rows["Note"] = INSTEAD_OF_PROXY
    lines += [_wrapped(text, f"   {name:<13}") for name, text in rows.items()]
    return "\n".join(lines)


def closing_lines(review: Review) -> list[str]:
    """The top changes to the clients, for the end of a report on the proxy."""
    items = [item for item in review.advice if item.proposal.client != HEADROOM and not item.instead_of_proxy]
    if not items:
        return [f"As of {_day(time.time())}, no change to your clients' own settings was worth making."]
    lines = [f"As of {_day(time.time())}, changes to your clients would save {_saving(review.by_settings, review)}:"]
    for item in items[:TOP_ITEMS]:
        caveat = ", if you are billed by usage" if _needs_usage_billing(item, review) else ""
        lines.append(printable(f"- {_title(item.proposal)}: {_saving(item.saved, review)}{caveat}"))
    return [*lines, "For the evidence, and to apply them: headroom advise"]


def as_json(review: Review, evidence: Evidence, follow_ups: Sequence[FollowUp]) -> dict[str, Any]:
    """Every figure."""

    def figures(saved: Spend) -> dict[str, float | None]:
        plan = _percent(saved.plan, review.bill.plan) if _has_login(review) else None
        listed = _percent(saved.listed, review.bill.listed)
        return {"saved_dollars": saved.listed, "saved_pct": listed, "saved_pct_of_plan": plan}

    fields = ("client", "setting", "value", "title", "evidence", "gives_up", "by_hand", "needs_usage_billing")
    return {
        "paid_dollars": review.bill.listed,
        "unpriced_requests": dict(evidence.unpriced),
        "advice": [
            {name: getattr(item.proposal, name) for name in fields}
            | figures(item.saved)
            | {"instead_of_proxy": item.instead_of_proxy}
            for item in review.advice
        ],
        "total": figures(review.total),
        "settings": figures(review.by_settings),
        "proxy": figures(review.by_proxy),
        "applied": [
            {
                "client": each.applied.client,
                "changes": {".".join(keys): value for keys, value in each.applied.changes},
                "sessions_since": each.sessions,
                "seen": each.seen,
                "saved_dollars": each.saved and each.saved.listed,
            }
            for each in follow_ups
        ],
    }


def _introduction(review: Review, evidence: Evidence) -> Iterator[str]:
    clients = [habits for habits in evidence.habits.values() if habits.timelines]
    times = [request.sketch.at for habits in clients for request in habits.requests]
    sessions = [
        counted(len({each.first.session for each in habits.timelines}), f"{ADVISEES[habits.client].title} session")
        for habits in clients
    ]
    period = " to ".join(dict.fromkeys([_day(min(times)), _day(max(times))]))
    yield f"{' and '.join(sessions)} ({period}) cost {dollars(review.bill.listed)} at list prices,"
    yield "with the side requests that can be seen."
    if evidence.unpriced:
        count = counted(sum(evidence.unpriced.values()), "request")
        yield f"That leaves out {count} whose model has no price: {some_of(list(evidence.unpriced))}."
    if review.advice:
        yield "Each figure below is a simulation of one change, on the same requests."
    if review.advice and _has_login(review):
        yield PLAN_WEIGHTS


def _totals(review: Review) -> Iterator[str]:
    if not review.advice:
        return
    yield f"All together: {_saving(review.total, review)}. The items overlap, so this is not their sum."
    if review.by_settings.listed and review.by_proxy.listed:
        yield f"The clients' settings give {_saving(review.by_settings, review)}."
        yield f"Headroom adds {_saving(review.by_proxy, review)}."


def _follow_up(follow_up: FollowUp) -> str:
    applied = follow_up.applied
    text = f"{ADVISEES[applied.client].title}: {applied.title}, on {_day(applied.at)}."
    if follow_up.sessions:
        text += f" {counted(follow_up.sessions, 'session')} since."
    text += f" {follow_up.seen}"
    if follow_up.saved:
        verb = "saved" if follow_up.saved.listed >= 0 else "cost"
        text += f" It has {verb} {dollars(abs(follow_up.saved.listed))}."
    return _wrapped(text, "- ")


def _title(proposal: Proposal) -> str:
    return f"{proposal.title} ({ADVISEES[proposal.client].title})"


def _change(proposal: Proposal) -> str:
    if proposal.by_hand:
        return proposal.by_hand
    changes = ", ".join(spelt(*change) for change in proposal.changes.items())
    return f"{changes}, in {ADVISEES[proposal.client].settings_file()}"


def _saving(saved: Spend, review: Review) -> str:
    text = f"{dollars(saved.listed)}, {share(_percent(saved.listed, review.bill.listed))}"
    if _has_login(review):
        text += f" ({share(_percent(saved.plan, review.bill.plan))} at a plan's weights)"
    return text


def _needs_usage_billing(item: Advice, review: Review) -> bool:
    return item.proposal.needs_usage_billing and _has_login(review)


def _has_login(review: Review) -> bool:
    return review.bill.plan != review.bill.listed


def _percent(part: float, whole: float) -> float:
    return 100 * part / whole if whole else 0.0


def _day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))


def _wrapped(text: str, label: str = "") -> str:
    width = min(shutil.get_terminal_size((MAX_WIDTH, 24)).columns, MAX_WIDTH)
    wrapper = textwrap.TextWrapper(width, label, " " * len(label), break_long_words=False, break_on_hyphens=False)
    return wrapper.fill(printable(text))
