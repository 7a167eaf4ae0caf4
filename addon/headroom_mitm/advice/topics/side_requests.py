"""Claude Code's prompt suggestions and away summaries. Each reads the whole history."""

from collections.abc import Iterator

from headroom_core.conversation.opening import AWAY_SUMMARY, SUGGESTION
from headroom_mitm.advice.habits import Habits
from headroom_mitm.advice.proposal import Proposal, tokens
from headroom_mitm.advice.scenario import Scenario
from headroom_mitm.recordings.sketch import PROMPT_SOURCE

SUGGESTIONS_VARIABLE = "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION"
"""It wins over the setting, and the shell that starts the client may have it."""


def proposals(habits: Habits) -> Iterator[Proposal]:
    if (made := _made(habits, SUGGESTION, "suggestions")) and not habits.has_used(PROMPT_SOURCE + "suggestion"):
        can_tell = habits.has_used(PROMPT_SOURCE)
        yield Proposal(
            client=habits.client,
            title="Turn off prompt suggestions",
            setting="promptSuggestionEnabled",
            value=False,
            also_set={("env", SUGGESTIONS_VARIABLE): "false"},
            evidence=f"{made} {'You took none.' if can_tell else 'The transcripts do not say whether you took any.'}",
            gives_up="The greyed-out guess at your next prompt.",
            scenario=Scenario(without=frozenset([SUGGESTION])),
            is_harmless=can_tell,
        )
    if made := _made(habits, AWAY_SUMMARY, "summaries"):
        yield Proposal(
            client=habits.client,
            title="Turn off away summaries",
            setting="awaySummaryEnabled",
            value=False,
            evidence=made,
            gives_up="The recap that waits for you after a break. /recap still gives one.",
            scenario=Scenario(without=frozenset([AWAY_SUMMARY])),
        )


def _made(habits: Habits, kind: str, plural: str) -> str:
    """A sentence on the side requests of one kind, or nothing if there were none."""
    made = [(side.chance, each.size) for each in habits.requests for side in each.followed_by if side.kind == kind]
    if not made:
        return ""
    count = sum(chance for chance, _ in made)
    size = tokens(sum(chance * size for chance, size in made) / count)
    if all(timeline.proxied for timeline in habits.timelines if kind in timeline.side_kinds):
        return f"{count:,.0f} {plural} reread {size} each, on average."
    return f"Your transcripts show traces of about {count:,.0f} {plural}, which reread {size} each, on average."
