"""Changes of model in mid-session. Each model has a cache of its own."""

from collections.abc import Iterator

from headroom_mitm.advice.habits import Habits
from headroom_mitm.advice.proposal import Proposal, tokens
from headroom_mitm.advice.scenario import Scenario
from headroom_mitm.advice.timeline import Miss
from headroom_mitm.report.wording import counted


def proposals(habits: Habits) -> Iterator[Proposal]:
    lost = [each.size - each.sketch.usage.read for each in habits.requests if each.miss is Miss.NEW_MODEL]
    if lost:
        yield Proposal(
            client=habits.client,
            title="Choose the model before a session starts",
            setting="model",
            value=None,
            by_hand="Change it in a new session, after a compaction or after a long break.",
            evidence=f"{counted(len(lost), 'change')} of model rewrote {tokens(sum(lost))} that were still cached.",
            gives_up="Changing the model at any moment. The models' own prices are not compared here.",
            scenario=Scenario(mended=frozenset([Miss.NEW_MODEL])),
        )
