"""What a change has really done in the sessions that started after it was applied."""

from collections.abc import Sequence
from dataclasses import dataclass

from headroom_core.wire.shape import FIVE_MINUTES, ONE_HOUR, Lifetime
from headroom_mitm.advice.applied import Applied
from headroom_mitm.advice.habits import Habits
from headroom_mitm.advice.proposal import tokens
from headroom_mitm.advice.rerun import cost
from headroom_mitm.advice.scenario import Scenario, Spend
from headroom_mitm.advice.timeline import Timeline
from headroom_mitm.report.wording import counted

OVERRIDDEN = "Another setting or a variable may override it."


@dataclass(frozen=True)
class FollowUp:
    applied: Applied
    sessions: int
    seen: str
    saved: Spend | None = None
    """Against the same requests without the change, where those can be worked out."""


def follow_up_on(applied: Applied, clients: Sequence[Habits]) -> FollowUp:
    timelines = [timeline for habits in clients for timeline in habits.timelines]
    older = {timeline.first.session for timeline in timelines if timeline.first.at < applied.at}
    since = [each for each in timelines if each.first.client == applied.client and each.first.session not in older]
    scenario = applied.scenario
    sessions = len({timeline.first.session for timeline in since})
    if scenario.deep_edits:
        return FollowUp(applied, sessions, "`headroom stats` shows what trims have saved.")
    if not since:
        return FollowUp(applied, sessions, "No session has started since.")
    if scenario.compacting:
        return FollowUp(applied, sessions, _compactions(since))
    if scenario.without:
        return FollowUp(applied, sessions, _side_requests(scenario, since))
    if lifetime := scenario.main_lifetime or scenario.subagent_lifetime:
        agents = [timeline for timeline in since if timeline.is_subagent == bool(scenario.subagent_lifetime)]
        return FollowUp(applied, sessions, *_lifetime(lifetime, agents))
    return FollowUp(applied, sessions, *_opening(applied, since))


def _opening(applied: Applied, since: Sequence[Timeline]) -> tuple[str, Spend | None]:
    shown = [timeline for timeline in since if timeline.parts]
    rid = [timeline for timeline in shown if not applied.scenario.removed_from(timeline)]
    if not shown:
        return "The transcripts do not show the openings.", None
    if not rid:
        return f"The openings are as they were. {OVERRIDDEN}", None
    saved = Spend()
    for timeline in rid:
        removed = applied.subagent_tokens if timeline.is_subagent else applied.main_tokens
        saved += cost([timeline], Scenario(added=removed - applied.scenario.added)) - cost([timeline], Scenario())
    return f"It is gone from {len(rid)} of {counted(len(shown), 'opening')}.", saved


def _lifetime(lifetime: Lifetime, agents: Sequence[Timeline]) -> tuple[str, Spend | None]:
    changed = [timeline for timeline in agents if timeline.last.lifetime == lifetime]
    if not changed:
        return f"No agent has cached for that long. {OVERRIDDEN if agents else ''}".strip(), None
    other = FIVE_MINUTES if lifetime.long else ONE_HOUR
    saved = cost(changed, Scenario(main_lifetime=other, subagent_lifetime=other)) - cost(changed, Scenario())
    return f"{len(changed)} of {counted(len(agents), 'agent')} cached for that long.", saved


def _side_requests(scenario: Scenario, since: Sequence[Timeline]) -> str:
    if any(timeline.side_kinds & scenario.without for timeline in since):
        return f"There are still traces of them. {OVERRIDDEN}"
    return "There is no more trace of them."


def _compactions(since: Sequence[Timeline]) -> str:
    count = sum(request.sketch.compacted for timeline in since for request in timeline.requests)
    largest = max(timeline.largest for timeline in since)
    return f"There were {counted(count, 'compaction')}, and the largest request had {tokens(largest)}."
