"""A Claude Code so old that it still loses its own cache."""

import re
from collections.abc import Iterator

from headroom_core.conversation.opening import TOOL
from headroom_mitm.advice.habits import CLAUDE_CODE, Habits
from headroom_mitm.advice.proposal import Proposal
from headroom_mitm.advice.scenario import Scenario
from headroom_mitm.advice.timeline import Miss
from headroom_mitm.recordings.sketch import Sketch
from headroom_mitm.report.wording import counted

LOADS_TOOLS_IN_PLACE = (2, 1, 209)
"""From this version on, a tool that is searched for leaves the start of the prompt alone."""
KEEPS_ITS_PROMPT = (2, 1, 350)
"""The first version seen to keep its system prompt and its messages as it sent them."""


def is_to_blame(before: Sketch, sketch: Sketch) -> bool:
    """Whether a request missed the cache in a way that later versions of its client have mended."""
    if TOOL + "ToolSearch" in before.uses and _is_before(sketch, LOADS_TOOLS_IN_PLACE):
        return True
    return sketch.miss_reason in ("system_changed", "messages_changed") and _is_before(sketch, KEEPS_ITS_PROMPT)


def proposals(habits: Habits) -> Iterator[Proposal]:
    latest = habits.timelines[-1].last
    misses = sum(request.miss is Miss.OLD_CLIENT for request in habits.requests)
    if misses and _is_before(latest, KEEPS_ITS_PROMPT):
        yield Proposal(
            client=habits.client,
            title="Update the client",
            setting="version",
            value=".".join(map(str, KEEPS_ITS_PROMPT)),
            by_hand="Run `claude update`.",
            evidence=f"You have {latest.version}. Faults since mended lost the cache {counted(misses, 'time')}.",
            gives_up="A session that you resume rewrites its cache once. A newer client may carry more tools.",
            scenario=Scenario(mended=frozenset([Miss.OLD_CLIENT])),
        )


def _is_before(sketch: Sketch, version: tuple[int, ...]) -> bool:
    own = tuple(map(int, re.findall(r"\d{1,9}", sketch.version)))
    return sketch.client == CLAUDE_CODE and () < own < version
