"""A trial's findings, as text and as JSON."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec

from headroom_core.usage.trial import Trial
from headroom_mitm.audit.overview import minute
from headroom_mitm.report.tables import Table
from headroom_mitm.report.text import table, wrapped
from headroom_mitm.report.wording import counted, dollars
from headroom_mitm.trial.measures import MEASURES, PLAN_USAGE, Conclusion, Measure, Measurement, Totals, measurement
from headroom_mitm.trial.statistics import CONFIDENCE, DIFFERENCE, MIN_SESSIONS, POWER

HEADER = ["", "with Headroom", "held out", "difference", f"{CONFIDENCE:.0%} interval", ""]
CONCLUSIONS = {Conclusion.HIGHER: "higher", Conclusion.LOWER: "lower", Conclusion.ALIKE: "none found"}
USUAL_SIZES = (
    f"To find a difference of {DIFFERENCE:.0%} usually takes about 40 sessions in each group for cost per request, "
    "hundreds for cost per prompt, and a thousand or more for failed edits. A larger difference shows sooner."
)
HOW_TO_READ = (
    f"“About N more” is how many more sessions, in both groups together, would find a difference of {DIFFERENCE:.0%} "
    f"{POWER * 10:.0f} times in 10. “None found” means that there are that many. Each row has up to a "
    f"{1 - CONFIDENCE:.0%} chance of a false alarm at one reading, and more if you read until it shows one."
)
PLAN_WEIGHTS = "Plan usage is that of sessions on a login, in dollars at a plan's weights, which are an estimate."


def measurements(sessions: Sequence[Totals]) -> list[Measurement]:
    """One for each measure. That of plan usage needs a session on a login."""
    has_logins = any(map(PLAN_USAGE.applies, sessions))
    return [measurement(measure, sessions) for measure in MEASURES if has_logins or measure is not PLAN_USAGE]


def as_text(trial: Trial, sessions: Sequence[Totals]) -> str:
    found = measurements(sessions)
    held_out = sum(session.held_out for session in sessions)
    state = (
        f"from {minute(trial.started)} to {minute(trial.ended)}" if trial.ended else f"since {minute(trial.started)}"
    )
    title = f"Trial {state}: {counted(len(sessions) - held_out, 'session')} with Headroom, {held_out:,} held out"
    parts = [wrapped(_headline(trial, sessions, found))]
    parts.append(table(Table(title, HEADER, [_row(each) for each in found])))
    return "\n\n".join([*parts, "\n".join(map(wrapped, _remarks(sessions, found)))])


def as_json(trial: Trial, sessions: Sequence[Totals]) -> dict[str, Any]:
    held_out = sum(session.held_out for session in sessions)
    measures = {
        each.measure.code: {
            "with_headroom": each.with_headroom,
            "held_out": each.held_out,
            "difference": each.difference and each.difference._asdict(),
            "conclusion": each.conclusion,
        }
        for each in measurements(sessions)
    }
    return {
        "trial": msgspec.structs.asdict(trial),
        "sessions": {"with_headroom": len(sessions) - held_out, "held_out": held_out},
        "sessions_without_a_price": sum(session.unpriced for session in sessions),
        "forgone_dollars": _forgone(sessions),
        "measures": measures,
    }


def _headline(trial: Trial, sessions: Sequence[Totals], found: Sequence[Measurement]) -> str:
    differences = [
        f"{each.measure.name.lower()}: {CONCLUSIONS[each.conclusion]}"
        for each in found
        if each.conclusion in (Conclusion.HIGHER, Conclusion.LOWER)
    ]
    undecided = sum(each.conclusion is Conclusion.UNDECIDED for each in found)
    rest = f" The data cannot tell yet on {undecided} of the {len(found)} measures." if undecided else ""
    if differences:
        return f"With Headroom, {'; '.join(differences)}.{rest}"
    if undecided < len(found):
        return f"No difference was found.{rest}"
    if asked := [each.difference.more_sessions for each in found if each.difference]:
        return f"The data cannot tell yet. The first answer needs about {_roughly(min(asked)):,} more sessions."
    if more := _until_first_intervals(trial, sessions):
        return (
            f"The data cannot tell yet. The first intervals need {MIN_SESSIONS} sessions in each group, which is "
            f"about {counted(more, 'more session')}. {USUAL_SIZES}"
        )
    return "The data cannot tell yet."


def _until_first_intervals(trial: Trial, sessions: Sequence[Totals]) -> int:
    held_out = sum(session.held_out for session in sessions)
    for_held_out = (MIN_SESSIONS - held_out) / trial.share
    for_the_rest = (MIN_SESSIONS - (len(sessions) - held_out)) / (1 - trial.share)
    return math.ceil(max(for_held_out, for_the_rest, 0))


def _row(found: Measurement) -> list[str]:
    measure = found.measure
    rates = [measure.name, _rate(measure, found.with_headroom), _rate(measure, found.held_out)]
    if not (difference := found.difference):
        return [*rates, "", "", "too few yet"]
    conclusion = CONCLUSIONS.get(found.conclusion) or f"about {_roughly(difference.more_sessions):,} more"
    return [
        *rates,
        _change(difference.estimate),
        f"{_change(difference.low)} to {_change(difference.high)}",
        conclusion,
    ]


def _rate(measure: Measure, rate: float | None) -> str:
    if rate is None:
        return "–"
    return f"{rate * measure.per:,.1f}" if measure.counts else f"${rate:,.3f}"


def _change(share: float) -> str:
    return f"{share:+z,.0%}"


def _roughly(count: int) -> int:
    """A count, rounded up to two figures."""
    step: int = 10 ** max(len(str(count)) - 2, 0)
    return math.ceil(count / step) * step


def _remarks(sessions: Sequence[Totals], found: Sequence[Measurement]) -> list[str]:
    remarks = []
    if unpriced := sum(session.unpriced for session in sessions):
        remarks.append(f"The costs leave out {counted(unpriced, 'session')} with a model that has no price.")
    if (forgone := _forgone(sessions)) is not None:
        remarks.append(f"Savings forgone so far, at the other group's rate: about {dollars(forgone)} at list prices.")
    if any(each.measure is PLAN_USAGE for each in found):
        remarks.append(PLAN_WEIGHTS)
    if any(each.difference for each in found):
        remarks.append(HOW_TO_READ)
    return remarks


def _forgone(sessions: Sequence[Totals]) -> float | None:
    """What the held-out sessions would have saved, at the share of their bill that the others did."""
    saved = sum(session.saved_dollars for session in sessions if not session.held_out)
    bill = saved + sum(session.dollars for session in sessions if not session.held_out)
    if bill <= 0:
        return None
    return saved / bill * sum(session.dollars for session in sessions if session.held_out)
