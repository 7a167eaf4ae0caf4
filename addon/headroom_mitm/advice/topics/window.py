"""How large a history grows before the client compacts it."""

from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from headroom_core.conversation.opening import COMPACTION
from headroom_mitm.advice.habits import CLAUDE_CODE, CODEX, Habits
from headroom_mitm.advice.proposal import Proposal, tokens
from headroom_mitm.advice.scenario import Compacting, Scenario
from headroom_mitm.advice.timeline import Timeline
from headroom_mitm.report.wording import counted

TYPICAL_SUMMARY = 6000
SETTLING_REQUESTS = 15
"""By so many requests after a compaction, the agent has read again what it needs."""


class WindowSetting(NamedTuple):
    name: str
    default: int
    values: tuple[int, ...]
    """Those worth trying, largest first. Lower ones gain no more, and make some sessions much dearer."""
    reserve: int
    """The client compacts so many tokens before the value."""
    typical_restart: int


SETTINGS = {
    CLAUDE_CODE: WindowSetting("autoCompactWindow", 400_000, (300_000, 250_000, 200_000), 33_000, 45_000),
    CODEX: WindowSetting("model_auto_compact_token_limit", 260_000, (190_000, 160_000, 130_000), 0, 35_000),
}


def as_it_is(habits: Habits) -> Scenario:
    """The window that the client has now. Older clients let a history grow further, which no advice gets credit for."""
    return _scenario(habits, _present(habits), _own_compactions(habits))


def proposals(habits: Habits) -> Iterator[Proposal]:
    setting = SETTINGS[habits.client]
    own = _own_compactions(habits)
    source = f"as after your own {counted(len(own), 'compaction')}" if own else "typical figures"
    sessions = {timeline.first.session for timeline in habits.timelines}
    for value in setting.values:
        scenario = _scenario(habits, value, own)
        compacting = scenario.compacting
        assert compacting
        large = {timeline.first.session for timeline in habits.timelines if timeline.largest > compacting.above}
        if large and value < _present(habits):
            yield Proposal(
                client=habits.client,
                title="Compact sooner",
                setting=setting.name,
                value=value,
                evidence=(
                    f"{len(large)} of your {counted(len(sessions), 'session')} grew past {tokens(compacting.above)}. "
                    f"Each further compaction is charged a summary of {tokens(compacting.summary)} and a restart of "
                    f"{tokens(compacting.restart)} ({source})."
                ),
                gives_up="The agent works from a summary sooner. What that does to its work is unknown.",
                scenario=scenario,
                needs_usage_billing=True,
            )


def _present(habits: Habits) -> int:
    setting = SETTINGS[habits.client]
    value = habits.setting(setting.name)
    return value if isinstance(value, int) and value > setting.reserve else setting.default


def _scenario(habits: Habits, value: int, own: list[tuple[float, float]]) -> Scenario:
    setting = SETTINGS[habits.client]
    summary, restart = map(median, zip(*own, strict=True)) if own else (TYPICAL_SUMMARY, setting.typical_restart)
    return Scenario(compacting=Compacting(value - setting.reserve, round(summary), round(restart)))


def _own_compactions(habits: Habits) -> list[tuple[float, float]]:
    """The summary and the restart of each compaction that the agent went on from for long enough."""
    found = []
    for timeline in habits.timelines:
        for position, request in enumerate(timeline.requests[1:], 1):
            if not (request.sketch.compacted and request.counts):
                continue
            settling = timeline.requests[position + 1 : position + 1 + SETTLING_REQUESTS]
            if len(settling) == SETTLING_REQUESTS and not any(each.sketch.compacted for each in settling):
                sides = timeline.requests[position - 1].followed_by
                summary = next((side.output for side in sides if side.kind == COMPACTION), TYPICAL_SUMMARY)
                settled = settling[-1].size - SETTLING_REQUESTS * _usual_growth(timeline)
                found.append((summary, max(settled, request.size) - timeline.opening))
    return found


def _usual_growth(timeline: Timeline) -> float:
    """By how much a request is larger than the one before. The work would have added that in any case."""
    return median(max(request.size - before.size, 0) for before, request in pairwise(timeline.requests))
