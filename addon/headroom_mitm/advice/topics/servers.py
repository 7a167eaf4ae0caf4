"""MCP servers whose tools are loaded into every request. Those that wait to be searched for cost next to nothing."""

from collections.abc import Iterator

from headroom_core.conversation.opening import SERVER, TOOL
from headroom_mitm.advice.habits import CLAUDE_CODE, Habits
from headroom_mitm.advice.proposal import Proposal, carried_unused, tokens, without_parts
from headroom_mitm.advice.scenario import Scenario
from headroom_mitm.report.wording import counted


def proposals(habits: Habits) -> Iterator[Proposal]:
    if habits.client != CLAUDE_CODE:  # Codex loads none until it is searched for.
        return
    for part, size in habits.parts_like(SERVER).items():
        name = part.removeprefix(SERVER)
        if habits.used[part]:
            yield from _load_on_demand(habits, part, size)
        else:
            yield Proposal(
                client=habits.client,
                title=f"Turn off the MCP server {name}",
                setting="permissions.deny",
                value=[f"mcp__{name}"],
                evidence=carried_unused(habits, name, {part: size}),
                gives_up="Claude cannot call its tools. A session that you resume rewrites its cache once.",
                scenario=without_parts([part]),
                is_harmless=True,
            )


def _load_on_demand(habits: Habits, part: str, size: float) -> Iterator[Proposal]:
    """With tool search on, only `alwaysLoad` puts a server's tools into the opening."""
    carrying = [timeline for timeline in habits.timelines if part in timeline.parts]
    if TOOL + "ToolSearch" not in carrying[-1].parts:
        return
    name = part.removeprefix(SERVER)
    calling = sum(part in timeline.uses for timeline in carrying)
    yield Proposal(
        client=habits.client,
        title=f"Load the MCP server {name} on demand",
        setting=f"mcpServers.{name}.alwaysLoad",
        value=False,
        by_hand=f"Take alwaysLoad out of its entry, in the file that `claude mcp get {name}` names.",
        evidence=f"{name}: {tokens(size)} in every request, called by {calling} of {counted(len(carrying), 'agent')}.",
        gives_up="Claude has to search for its tools first, which takes a request.",
        scenario=Scenario(deferred=frozenset([part])),
    )
