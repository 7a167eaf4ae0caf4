"""What a trial measures, and what it finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from headroom_mitm.trial import statistics
from headroom_mitm.trial.statistics import Difference, Sample


@dataclass
class Totals:
    """The sums over one session of a trial, with its subagents."""

    held_out: bool
    requests: int = 0
    dollars: float = 0.0
    """All that was paid, Headroom's refreshes included."""
    plan_dollars: float = 0.0
    """The same at a plan's weights."""
    saved_dollars: float = 0.0
    unpriced: bool = False
    login: bool = False
    prompts: int = 0
    calls: int = 0
    edits: int = 0
    failed_edits: int = 0
    repeated_calls: int = 0
    tool_errors: int = 0
    interruptions: int = 0


class Measure(NamedTuple):
    """A rate on which the groups are compared."""

    code: str
    name: str
    sample: Callable[[Totals], Sample]
    counts: bool = True
    """Its amounts are events, and not dollars."""
    per: int = 1
    applies: Callable[[Totals], bool] = lambda session: True


def _is_priced(session: Totals) -> bool:
    return not session.unpriced


def _is_on_a_plan(session: Totals) -> bool:
    return session.login and not session.unpriced


PLAN_USAGE = Measure(
    "plan_usage_per_prompt",
    "Plan usage per prompt",
    lambda each: Sample(each.plan_dollars, each.prompts),
    counts=False,
    applies=_is_on_a_plan,
)
MEASURES = (
    Measure(
        "cost_per_prompt",
        "Cost per prompt",
        lambda each: Sample(each.dollars, each.prompts),
        counts=False,
        applies=_is_priced,
    ),
    PLAN_USAGE,
    Measure(
        "cost_per_request",
        "Cost per request",
        lambda each: Sample(each.dollars, each.requests),
        counts=False,
        applies=_is_priced,
    ),
    Measure("requests_per_prompt", "Requests per prompt", lambda each: Sample(each.requests, each.prompts)),
    Measure("failed_edits", "Failed edits per 100 edits", lambda each: Sample(each.failed_edits, each.edits), per=100),
    Measure("repeated_calls", "Repeats per 100 calls", lambda each: Sample(each.repeated_calls, each.calls), per=100),
    Measure("tool_errors", "Tool errors per 100 calls", lambda each: Sample(each.tool_errors, each.calls), per=100),
    Measure(
        "interruptions",
        "Interruptions per 100 prompts",
        lambda each: Sample(each.interruptions, each.prompts),
        per=100,
    ),
)


class Conclusion(StrEnum):
    """What the data say of a measure, with Headroom."""

    HIGHER = "higher"
    LOWER = "lower"
    ALIKE = "no_difference_found"
    UNDECIDED = "cannot_tell_yet"


class Measurement(NamedTuple):
    """One measure in both groups."""

    measure: Measure
    with_headroom: float | None
    held_out: float | None
    difference: Difference | None

    @property
    def conclusion(self) -> Conclusion:
        if self.difference is None:
            return Conclusion.UNDECIDED
        if self.difference.low > 0:
            return Conclusion.HIGHER
        if self.difference.high < 0:
            return Conclusion.LOWER
        return Conclusion.UNDECIDED if self.difference.more_sessions else Conclusion.ALIKE


def measurement(measure: Measure, sessions: Sequence[Totals]) -> Measurement:
    """Compare the groups on one measure."""
    counted = list(filter(measure.applies, sessions))
    treated = [measure.sample(session) for session in counted if not session.held_out]
    held_out = [measure.sample(session) for session in counted if session.held_out]
    difference = statistics.difference(treated, held_out, counts=measure.counts)
    return Measurement(measure, statistics.rate(treated), statistics.rate(held_out), difference)
