"""A request's history as steps and slots, each with a key that is the same on every later request."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from headroom_core.digest import fingerprint
from headroom_core.usage.manifest import USER_TEXT
from headroom_core.wire.call import Call
from headroom_core.wire.shape import Item, Text, Wire
from headroom_core.wire.spans import Node

_RANDOM = re.compile(r"(?=[A-Za-z-]{0,15}\d)[0-9A-Za-z-]{16}")


class Origin(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where the history stood before the first item. Only a request that holds just new items needs one."""

    chain: str = ""
    mark: str = ""
    turn: int = 0
    calls: Sequence[Call] = ()


@dataclass(slots=True, eq=False)
class Slot:
    text: Text
    item: int
    turn: int
    call: Call | None
    """None for the user's own text."""
    hash: str
    size: int
    identity: str
    key: str
    """The identity, made different for each repetition of it."""
    tokens: int | None = None

    @property
    def tool(self) -> str:
        return self.call.name if self.call else USER_TEXT

    @property
    def content(self) -> str:
        content: str = self.text.node.value
        return content


@dataclass(slots=True, eq=False)
class Step:
    """An assistant turn and all that follows it, up to the next one. The first step has no turn."""

    first: int
    number: int
    turn: list[Item]
    rest: list[Item]
    calls: Sequence[Call]
    mark: str
    key: str
    """A hash of the turn and of the history before it, blind to cache markers, thinking and signatures."""
    chain: str
    """The same, up to the step's end."""
    slots: list[Slot] = field(default_factory=list)
    compacts: bool = field(init=False)

    def __post_init__(self) -> None:
        self.compacts = any(item.compacts for item in self.turn + self.rest)


@dataclass(slots=True)
class History:
    node: Node
    steps: list[Step] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    """Of each item, from the start of the history."""
    slots: list[Slot] = field(default_factory=list)

    @property
    def live(self) -> Step:
        """The step that holds the live zone."""
        return self.steps[-1]

    @property
    def visible(self) -> Sequence[Step]:
        """The steps since the provider last compacted the history."""
        compacted = (n for n, step in enumerate(self.steps) if step.compacts)
        return self.steps[max(compacted, default=0) :]

    def start_of(self, item: int) -> int:
        return self.node.start + self.offsets[item]

    def in_body(self, item: int, node: Node) -> Node:
        start = self.start_of(item)
        return Node(self.node.data, start + node.start, start + node.end)

    def spans(self, first: int, count: int) -> list[Node]:
        """So many items, as parts of the body."""
        return [self.in_body(n, item.node) for n, item in enumerate(self.items[first : first + count], first)]


def is_unique(identifier: str) -> bool:
    """It looks random, unlike `call_0`."""
    return _RANDOM.search(identifier) is not None


def mark_of(wire: Wire, calls: Sequence[Call], turn: Iterable[Item]) -> str:
    """What tells one assistant turn from another, in the provider's response and in the client's copy alike."""
    if not calls:
        return fingerprint("".join("".join(item.said for item in turn).split()))
    return fingerprint([identity_of(call) if wire.names_calls else (call.name, call.arguments) for call in calls])


def identity_of(call: Call) -> object:
    # Clients tidy arguments before they resend them, so an id that can stand alone does.
    return call.id if is_unique(call.id) else (call.id, call.name, call.arguments)
