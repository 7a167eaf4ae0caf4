"""Built-in tools that every request carries and that the user never calls."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from headroom_mitm.advice.habits import CLAUDE_CODE, CODEX, Habits
from headroom_mitm.advice.proposal import Proposal, bare_names, carried_unused, without_parts


class Switch(NamedTuple):
    """A setting that takes a feature out of the opening."""

    name: str
    setting: str
    value: Any
    parts: tuple[str, ...]
    """How the names of its parts begin."""
    gives_up: str
    other_uses: tuple[str, ...] = ()


SWITCHES = {
    CLAUDE_CODE: (
        Switch(
            "Artifact",
            "enableArtifact",
            False,
            ("tool:Artifact", "skill:artifact"),
            "Claude cannot publish pages to claude.ai.",
            other_uses=("mcp:claude-artifacts",),
        ),
        Switch(
            "Workflow",
            "disableWorkflows",
            True,
            ("tool:Workflow", "skill:workflow"),
            "Claude cannot run scripts that direct many subagents.",
        ),
    ),
    CODEX: (
        Switch(
            "subagents",
            "agents.enabled",
            False,
            ("tool:collaboration", "tool:multi_agent", "tool:spawn_agent", "tool:list_agent_models"),
            "Codex cannot start subagents.",
        ),
        Switch("web search", "web_search", "disabled", ("tool:web",), "Codex cannot search the web."),
        Switch("image generation", "features.image_generation", False, ("tool:image_gen",), "Codex cannot draw."),
    ),
}
DENIABLE = {
    CLAUDE_CODE: {
        "tool:ScheduleWakeup": ("skill:loop",),
        "tool:ReportFindings": ("skill:code-review", "skill:security-review", "skill:review"),
        "tool:ListAgents": ("tool:SendMessage",),
    }
}
"""Tools without a switch that ordinary work does not need, each with the uses that would need it."""


def proposals(habits: Habits) -> Iterator[Proposal]:
    for switch in SWITCHES.get(habits.client, ()):
        parts = habits.parts_like(*switch.parts)
        if parts and not habits.has_used(*switch.parts, *switch.other_uses):
            yield Proposal(
                client=habits.client,
                title=f"Turn off {switch.name}",
                setting=switch.setting,
                value=switch.value,
                evidence=carried_unused(habits, switch.name[0].upper() + switch.name[1:], parts),
                gives_up=switch.gives_up,
                scenario=without_parts(parts),
                is_harmless=True,
            )
    deniable = DENIABLE.get(habits.client, {})
    if parts := habits.parts_like(*(tool for tool, needs in deniable.items() if not habits.has_used(tool, *needs))):
        names = bare_names(parts)
        yield Proposal(
            client=habits.client,
            title="Leave out tools that you never call",
            setting="permissions.deny",
            value=names,
            evidence=carried_unused(habits, ", ".join(names), parts),
            gives_up="Claude cannot call them. A session that you resume rewrites its cache once.",
            scenario=without_parts(parts, unshared=True),
            is_harmless=True,
        )
