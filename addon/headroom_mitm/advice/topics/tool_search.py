"""Claude Code's tool search, where the user has turned it off. Every tool is then in every request."""

from collections.abc import Iterator

from headroom_core.conversation.opening import SERVER, TOOL
from headroom_mitm.advice.habits import CLAUDE_CODE, Habits
from headroom_mitm.advice.proposal import Proposal, tokens
from headroom_mitm.advice.scenario import Scenario

VARIABLE = "ENABLE_TOOL_SEARCH"
DEFERRED = (
    *("Cron", "EnterPlanMode", "ExitPlanMode", "EnterWorktree", "ExitWorktree", "McpTaskCheck", "Monitor"),
    *("NotebookEdit", "RemoteTrigger", "SendMessage", "TaskStop", "WebFetch", "WebSearch"),
)
"""How the names of the built-in tools begin that wait to be searched for."""
SEARCH_TOKENS = 600
"""The search tool itself, and the list of names."""


def proposals(habits: Habits) -> Iterator[Proposal]:
    # Behind some gateways the client turns it off by itself, because they cannot pass it on. That has to stay.
    if habits.client != CLAUDE_CODE or habits.variable(VARIABLE) not in ("false", "0", "no", "off"):
        return
    if parts := habits.parts_like(SERVER, *(TOOL + name for name in DEFERRED)):
        yield Proposal(
            client=habits.client,
            title="Turn tool search back on",
            setting=f"env.{VARIABLE}",
            value="true",
            evidence=f"{VARIABLE} is off, which puts {tokens(sum(parts.values()))} of rarer tools in every request.",
            gives_up="Claude has to search for such a tool first, which takes a request. Not every gateway allows it.",
            scenario=Scenario(deferred=frozenset(parts), added=SEARCH_TOKENS),
        )
