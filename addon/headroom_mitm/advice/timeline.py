"""One agent's requests in order, with all that is known of them. Advice is priced by replaying these."""

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import msgspec

from headroom_core.conversation.opening import SERVER, TOOL
from headroom_core.usage.prices import Price
from headroom_mitm.recordings.sketch import Sketch

FREE = Price(input=0, read=0, output=0)
"""The price of a request that is no part of the bill: a copy, one from before the period, or one without a price."""
MAX_OPENING = 60_000
"""A transcript that starts with more tokens than this starts with a history."""


class Miss(Enum):
    """Why a request did not find in the cache what the one before it had left there."""

    EXPIRED = auto()
    NEW_MODEL = auto()
    OLD_CLIENT = auto()
    """The client changed what it had sent, in a way that today's no longer does."""
    OTHER = auto()


class SideRequest(msgspec.Struct, frozen=True, gc=False):
    """A chore that reads the whole history. These are its tokens beside that."""

    kind: str
    uncached: float
    output: float
    chance: float = 1.0
    """Less than 1 where it is only likely to have been made."""


class PastRequest(msgspec.Struct, gc=False):
    """A turn of the conversation."""

    sketch: Sketch
    size: int
    price: Price
    plan_price: Price
    """For a login, the price at a plan's weights. Otherwise the same."""
    miss: Miss | None = None
    borrowed: bool = False
    """What it read was in the cache thanks to other people's sessions."""
    followed_by: tuple[SideRequest, ...] = ()

    @property
    def counts(self) -> bool:
        return self.price is not FREE


@dataclass(eq=False)
class Timeline:
    """The requests of a main agent or of a subagent. All sizes are in the provider's tokens."""

    requests: list[PastRequest]
    login: bool
    proxied: bool
    """It went through Headroom, so its usage is already net of that."""
    token_scale: float
    """How many tokens the provider counts for one of ours."""
    was_refreshed: bool = False
    """The proxy made a refresh in its session."""
    parts: dict[str, float] = field(default_factory=dict)
    """The parts of its opening, as far as they are known."""
    typical_parts: frozenset[str] = frozenset()
    """Those of them whose size is a typical one, and was not measured."""

    @property
    def first(self) -> Sketch:
        return self.requests[0].sketch

    @property
    def last(self) -> Sketch:
        return self.requests[-1].sketch

    @property
    def is_subagent(self) -> bool:
        return bool(self.first.subagent)

    @cached_property
    def opening(self) -> int:
        """The size of what every request begins with."""
        return min(MAX_OPENING, *(request.size for request in self.requests))

    @cached_property
    def tools(self) -> float:
        """The size of the tools, which come first in the opening."""
        return sum(size for name, size in self.parts.items() if name.startswith((TOOL, SERVER)))

    @cached_property
    def largest(self) -> int:
        return max(request.size for request in self.requests)

    @cached_property
    def uses(self) -> frozenset[str]:
        return frozenset(use for request in self.requests for use in request.sketch.uses)

    @cached_property
    def misses(self) -> frozenset[Miss]:
        return frozenset(request.miss for request in self.requests if request.miss)

    @cached_property
    def side_kinds(self) -> frozenset[str]:
        return frozenset(side.kind for request in self.requests for side in request.followed_by)
