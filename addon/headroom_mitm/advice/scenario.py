"""What could have been different, and what that would have saved."""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from headroom_core.conversation.opening import SERVER, TOOL
from headroom_core.wire.shape import Lifetime
from headroom_mitm.advice.timeline import Miss, Timeline


@dataclass(frozen=True)
class Spend:
    """Dollars at list prices, and the same with each login's requests at a plan's weights."""

    listed: float = 0.0
    plan: float = 0.0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.listed + other.listed, self.plan + other.plan)

    def __sub__(self, other: "Spend") -> "Spend":
        return Spend(self.listed - other.listed, self.plan - other.plan)


class Compacting(msgspec.Struct, frozen=True):
    """When the client compacts, and what follows from it, in tokens."""

    above: int
    summary: int
    restart: int
    """What is back in the history a few requests later, beyond the opening: the summary, and all that is read again."""


class Bearing(NamedTuple):
    """A scenario, as far as it bears on one timeline. Scenarios with the same bearing cost the same."""

    tools_removed: float
    text_removed: float
    unshared: bool
    without: frozenset[str]
    compacting: Compacting | None
    lifetime: Lifetime | None
    mended: frozenset[Miss]
    proxy: bool
    deep_edits: bool


class Scenario(msgspec.Struct, frozen=True, omit_defaults=True):
    """A change of settings or of habits. The default changes nothing."""

    limits: dict[str, int] = {}
    """The most tokens that each of these parts of the opening has."""
    deferred: frozenset[str] = frozenset()
    """Parts that only the agents which call them have."""
    added: float = 0.0
    """Tokens of tools that every opening gains."""
    unshared: bool = False
    """The list of tools is now so unusual that nobody else keeps it in the provider's cache."""
    without: frozenset[str] = frozenset()
    """The kinds of side request that are not made."""
    compacting: Compacting | None = None
    main_lifetime: Lifetime | None = None
    subagent_lifetime: Lifetime | None = None
    mended: frozenset[Miss] = frozenset()
    proxy: bool = False
    deep_edits: bool = False

    def __or__(self, other: "Scenario") -> "Scenario":
        """Both changes. Where they differ, the other wins."""
        return Scenario(
            limits=self.limits | other.limits,
            deferred=self.deferred | other.deferred,
            added=self.added + other.added,
            unshared=self.unshared or other.unshared,
            without=self.without | other.without,
            compacting=other.compacting or self.compacting,
            main_lifetime=other.main_lifetime or self.main_lifetime,
            subagent_lifetime=other.subagent_lifetime or self.subagent_lifetime,
            mended=self.mended | other.mended,
            proxy=self.proxy or other.proxy,
            deep_edits=self.deep_edits or other.deep_edits,
        )

    def removed_from(self, timeline: Timeline) -> dict[str, float]:
        """The tokens that each part of a timeline's opening loses."""
        limits = self.limits | dict.fromkeys(self.deferred - timeline.uses, 0)
        return {name: size - limits[name] for name, size in timeline.parts.items() if size > limits.get(name, size)}

    def bearing_on(self, timeline: Timeline) -> Bearing:
        removed = self.removed_from(timeline)
        tools = sum(size for name, size in removed.items() if name.startswith((TOOL, SERVER)))
        compacts = self.compacting and timeline.largest > self.compacting.above
        return Bearing(
            tools_removed=tools - self.added,
            text_removed=sum(removed.values()) - tools,
            unshared=self.unshared and tools > 0,
            without=self.without & timeline.side_kinds,
            compacting=self.compacting if compacts else None,
            lifetime=self.subagent_lifetime if timeline.is_subagent else self.main_lifetime,
            mended=self.mended & timeline.misses,
            proxy=self.proxy and not timeline.proxied,
            deep_edits=self.deep_edits and (self.proxy or timeline.proxied),
        )
