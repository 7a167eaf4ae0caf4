"""Instruction files, such as CLAUDE.md and AGENTS.md, that have grown large."""

from collections.abc import Iterator

from headroom_core.conversation.opening import INSTRUCTIONS
from headroom_mitm.advice.habits import Habits
from headroom_mitm.advice.proposal import Proposal, tokens
from headroom_mitm.advice.scenario import Scenario
from headroom_mitm.report.wording import counted

ENOUGH = 3000
"""The tokens of about 200 lines."""
LARGE = 5000


def proposals(habits: Habits) -> Iterator[Proposal]:
    for part, size in habits.parts_like(INSTRUCTIONS).items():
        if size > LARGE:
            path = part.removeprefix(INSTRUCTIONS)
            sessions = {timeline.first.session for timeline in habits.timelines if part in timeline.parts}
            yield Proposal(
                client=habits.client,
                title=f"Shorten {path}",
                setting=path,
                value=ENOUGH,
                by_hand=f"Cut it to about {tokens(ENOUGH)}: move what few tasks need into files that it names.",
                evidence=f"It put {tokens(size)} in every request of {counted(len(sessions), 'session')}.",
                gives_up="The agent has to read the rest when it needs it. That is not charged here.",
                scenario=Scenario(limits={part: ENOUGH}),
            )
