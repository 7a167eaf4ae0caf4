"""A change that may be worth making. Each module in `topics` proposes some, and `review` prices them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from headroom_mitm.advice.habits import Habits
from headroom_mitm.advice.scenario import Scenario
from headroom_mitm.launch.client_settings.documents import Keys
from headroom_mitm.report.wording import counted

NAMES_SHOWN = 6


@dataclass(frozen=True, kw_only=True)
class Proposal:
    client: str
    title: str
    """What to do. Proposals with one title are alternatives, the mildest first."""
    setting: str
    """The keys in the client's settings file, joined by dots; or else a name for what the user changes by hand."""
    value: Any
    by_hand: str = ""
    """How to make the change, if `--apply` cannot."""
    also_set: Mapping[Keys, Any] = field(default_factory=dict)
    evidence: str
    gives_up: str
    scenario: Scenario
    is_harmless: bool = False
    """It takes away nothing that the user has used, so `--yes` may apply it."""
    needs_usage_billing: bool = False
    """It saves dollars at list prices, and hardly any of a plan's limits."""

    @property
    def changes(self) -> dict[Keys, Any]:
        """What `--apply` sets. A table's other keys stay, as do a list's other items."""
        if self.by_hand:
            return {}
        keys = tuple(self.setting.split("."))
        if isinstance(self.value, dict):
            return {(*keys, key): value for key, value in self.value.items()}
        return {keys: self.value, **self.also_set}


def without_parts(parts: Iterable[str], *, unshared: bool = False) -> Scenario:
    """The scenario in which no opening has these parts."""
    return Scenario(limits=dict.fromkeys(parts, 0), unshared=unshared)


def carried_unused(habits: Habits, name: str, parts: Mapping[str, float]) -> str:
    """The evidence that parts of the opening are not worth their place."""
    carrying = [timeline for timeline in habits.timelines if parts.keys() & timeline.parts.keys()]
    size = tokens(sum(parts.values()))
    if any(timeline.typical_parts & parts.keys() for timeline in carrying):
        size += " (a typical size)"
    sessions = {timeline.first.session for timeline in habits.timelines}
    having = {timeline.first.session for timeline in carrying}
    where = "every request" if having == sessions else f"every request of {counted(len(having), 'session')}"
    return f"{name}: {size} in {where}, called in 0 of your {counted(len(habits.sessions), 'session')}."


def tokens(count: float) -> str:
    """A size, no more exact than we know it."""
    return f"{round(count, -3 if count >= 10_000 else -2 if count >= 1000 else -1):,.0f} tokens"


def bare_names(parts: Iterable[str]) -> list[str]:
    """The names of parts, without their kinds."""
    return [part.partition(":")[2] for part in parts]


def some_of(names: list[str]) -> str:
    """A list of names that stays short."""
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more
