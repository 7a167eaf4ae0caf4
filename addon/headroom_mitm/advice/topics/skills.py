"""Skills that every request describes and that are never used."""

from collections.abc import Iterator

from headroom_core.conversation.opening import SKILL, SKILLS_PREFACE, TOOL
from headroom_mitm.advice.habits import CLAUDE_CODE, CODEX, Habits
from headroom_mitm.advice.proposal import Proposal, bare_names, carried_unused, some_of, without_parts
from headroom_mitm.report.wording import counted

BUNDLED = frozenset(
    {"claude-api", "code-review", "dataviz", "fewer-permission-prompts", "init", "keybindings-help", "loop"}
    | {"plugin-authoring", "run", "schedule", "security-review", "simplify", "update-config"}
)
"""Claude Code's own skills. They count as one feature, which is in use as soon as the model picks any skill."""
OF_A_TOOL = ("artifact", "workflow")
"""These skills go with their tool. Without them, the tool's own description grows."""


def proposals(habits: Habits) -> Iterator[Proposal]:
    if propose := {CLAUDE_CODE: _hide_each, CODEX: _hide_all}.get(habits.client):
        yield from propose(habits)


def _hide_each(habits: Habits) -> Iterator[Proposal]:
    names = [name for name in bare_names(habits.parts_like(SKILL)) if _can_go(habits, name)]
    parts = {SKILL + name: habits.parts[SKILL + name] for name in names}
    if parts:
        yield Proposal(
            client=habits.client,
            title="Stop describing skills that are never used",
            setting="skillOverrides",
            value=dict.fromkeys(names, "user-invocable-only"),
            evidence=carried_unused(habits, f"{counted(len(names), 'skill')} ({some_of(names)})", parts),
            gives_up="Claude no longer picks them by itself. You can still type /NAME.",
            scenario=without_parts(parts),
            is_harmless=True,
        )


def _can_go(habits: Habits, name: str) -> bool:
    is_plugins = ":" in name  # The setting does not reach these.
    if is_plugins or name.startswith(OF_A_TOOL) or habits.setting("skillOverrides", name):
        return False
    if name in BUNDLED and habits.used[TOOL + "Skill"]:
        return False
    return not habits.used[SKILL + name]


def _hide_all(habits: Habits) -> Iterator[Proposal]:
    parts = habits.parts_like(SKILL)
    if parts and not habits.has_used(SKILL):
        yield Proposal(
            client=habits.client,
            title="Stop describing skills",
            setting="skills.include_instructions",
            value=False,
            evidence=carried_unused(habits, counted(len(parts), "skill"), parts),
            gives_up="Codex no longer picks a skill by itself, nor one that you add later.",
            scenario=without_parts([*parts, SKILLS_PREFACE]),
            is_harmless=True,
        )
