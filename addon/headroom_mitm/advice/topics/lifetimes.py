"""For how long Claude Code has the provider cache a history. An hour costs more to write, and outlasts most pauses."""

from collections.abc import Iterator
from itertools import pairwise

from headroom_core.wire.shape import FIVE_MINUTES, ONE_HOUR
from headroom_mitm.advice.habits import CLAUDE_CODE, Habits
from headroom_mitm.advice.proposal import Proposal
from headroom_mitm.advice.scenario import Scenario
from headroom_mitm.advice.timeline import Timeline
from headroom_mitm.report.wording import counted


def proposals(habits: Habits) -> Iterator[Proposal]:
    if habits.client != CLAUDE_CODE:
        return
    for is_subagent, setting in ((False, "promptCacheTtl"), (True, "subagentPromptCacheTtl")):
        if timelines := [timeline for timeline in habits.timelines if timeline.is_subagent == is_subagent]:
            yield _the_other_lifetime(timelines, setting)


def _the_other_lifetime(timelines: list[Timeline], setting: str) -> Proposal:
    latest = timelines[-1]
    to_an_hour = not latest.last.lifetime.long
    lifetime = ONE_HOUR if to_an_hour else FIVE_MINUTES
    pairs = (pair for timeline in timelines for pair in pairwise(timeline.requests))
    pauses = [request.sketch.at - before.sketch.at for before, request in pairs if request.counts]
    between = sum(FIVE_MINUTES.seconds < pause <= ONE_HOUR.seconds for pause in pauses)
    evidence = f"{between:,} of {counted(len(pauses), 'request')} came after a pause of 5 to 60 minutes."
    if any(timeline.was_refreshed for timeline in timelines):
        evidence += " The saving is net of Headroom's refreshes."
    whose = "subagents" if latest.is_subagent else "the main agent"
    return Proposal(
        client=CLAUDE_CODE,
        title=f"Cache {whose} for {'an hour' if to_an_hour else 'five minutes'}",
        setting=setting,
        value="1h" if to_an_hour else "5m",
        evidence=evidence,
        gives_up="Each write costs 60% more." if to_an_hour else "A longer pause costs a rewrite of the history.",
        scenario=Scenario(subagent_lifetime=lifetime) if latest.is_subagent else Scenario(main_lifetime=lifetime),
        is_harmless=True,
    )
