"""A request's history as steps and slots, each with a key that is the same on every later request.

The keys are in the ledger, so the way in which they are made is part of the store's format.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import msgspec

from headroom_core.hashing import digest, fingerprint
from headroom_core.usage.manifest import USER_TEXT
from headroom_core.wire.call import Call
from headroom_core.wire.shape import Item, Text, Wire
from headroom_core.wire.spans import Node

_RANDOM = re.compile(r"(?=[A-Za-z-]{0,15}\d)[0-9A-Za-z-]{16}")
_MARKER = re.compile(rb"<<ccr:[0-9a-f]{24}>>")


class Origin(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where the history stood before the first item. Only a request that holds just new items needs one."""

    chain: str = ""
    mark: str = ""
    turn: int = 0
    calls: Sequence[Call] = ()


class Slot(msgspec.Struct, frozen=True, eq=False):
    """An editable string, with its place in the history and its call."""

    text: Text
    item: int
    turn: int
    call: Call | None
    """None for the user's own text."""
    hash: str
    size: int
    identity: str
    """A hash of the call and the content."""
    key: str
    """The identity, made different for each repetition of it."""
    quotes_marker: bool
    """The client's own text holds a marker, as a summary or a subagent's prompt may."""

    @property
    def tool(self) -> str:
        return self.call.name if self.call else USER_TEXT

    @property
    def content(self) -> str:
        content: str = self.text.node.value
        return content


class Step(msgspec.Struct, frozen=True, eq=False):
    """An assistant turn and all that follows it, up to the next one. The first step has no turn."""

    first: int
    """The index of its first item."""
    number: int
    turn: Sequence[Item]
    rest: Sequence[Item]
    calls: Sequence[Call]
    mark: str
    """A hash of the turn alone."""
    key: str
    """A hash of the turn and of the history before it, blind to cache markers, thinking and signatures."""
    chain: str
    """The same, up to the step's end."""
    slots: Sequence[Slot]
    compacts: bool

    @property
    def end(self) -> int:
        """The index after its last item."""
        return self.first + len(self.turn) + len(self.rest)


@dataclass(frozen=True)
class History:
    """The history of one request. Its items and steps may be shared with other requests."""

    node: Node
    items: Sequence[Item] = ()
    offsets: Sequence[int] = ()
    """Where each item starts, counted from the start of the history."""
    steps: Sequence[Step] = ()

    @cached_property
    def slots(self) -> Sequence[Slot]:
        return [slot for step in self.steps for slot in step.slots]

    @property
    def live(self) -> Step:
        """The step that holds the live zone."""
        return self.steps[-1]

    @cached_property
    def visible(self) -> Sequence[Step]:
        """The steps since the provider last compacted the history."""
        compacted = [position for position, step in enumerate(self.steps) if step.compacts]
        return self.steps[max(compacted, default=0) :]

    def start_of(self, item: int) -> int:
        """Where an item starts in the body."""
        return self.node.start + self.offsets[item]

    def in_body(self, item: int, node: Node) -> Node:
        """A part of an item, as a part of the body."""
        start = self.start_of(item)
        return Node(self.node.data, start + node.start, start + node.end)

    def spans(self, first: int, count: int) -> list[Node]:
        """So many items, as parts of the body."""
        return [self.in_body(n, item.node) for n, item in enumerate(self.items[first : first + count], first)]


def is_unique(identifier: str) -> bool:
    """Whether an id looks random, unlike `call_0`."""
    return _RANDOM.search(identifier) is not None


def mark_of(wire: Wire, calls: Sequence[Call], turn: Iterable[Item]) -> str:
    """What tells one assistant turn from another, in the provider's response and in the client's copy alike."""
    if not calls:
        return fingerprint("".join("".join(item.said for item in turn).split()))
    if wire.names_calls:
        return fingerprint([_identity_of(call) for call in calls])
    return fingerprint([(call.name, call.arguments) for call in calls])


def chains_of(step: Step) -> list[str]:
    """The step's chain as it was after each of its slots. The last is its own."""
    chains = list(accumulate((slot.hash for slot in step.slots), fingerprint, initial=step.key))
    return chains[1:] or chains


def steps_of(items: Sequence[Item], wire: Wire, origin: Origin, known: Sequence[Step]) -> list[Step]:
    """Group items into steps, going on from the steps that are known already."""
    steps = list(known)
    repeats = Counter([slot.identity for step in steps for slot in step.slots])
    if not steps:
        opening = Step(0, origin.turn, (), _rest_from(items, 0), origin.calls, origin.mark, origin.chain, "", (), False)
        steps.append(_with_slots(opening, steps, repeats))
    while steps[-1].end < len(items):
        before = steps[-1]
        turn = _turn_from(items, before.end)
        rest = _rest_from(items, before.end + len(turn))
        calls = [call for item in turn for call in item.calls]
        mark = mark_of(wire, calls, turn)
        step = Step(
            before.end, before.number + 1, turn, rest, calls, mark, fingerprint(before.chain, mark), "", (), False
        )
        steps.append(_with_slots(step, steps, repeats))
    return steps


def _identity_of(call: Call) -> object:
    # Clients tidy arguments before they resend them, so an id that can stand alone does.
    if is_unique(call.id):
        return call.id
    return call.id, call.name, call.arguments


def _turn_from(items: Sequence[Item], start: int) -> Sequence[Item]:
    """The assistant's items from here on, with the results of tools that the provider ran for it."""
    hosted: set[str] = set()
    end = start
    while end < len(items) and (items[end].role == "assistant" or items[end].answers in hosted):
        hosted.update(call.id for call in items[end].calls if call.hosted)
        end += 1
    return items[start:end]


def _rest_from(items: Sequence[Item], start: int) -> Sequence[Item]:
    end = start
    while end < len(items) and items[end].role != "assistant":
        end += 1
    return items[start:end]


def _with_slots(step: Step, earlier: Sequence[Step], repeats: Counter[str]) -> Step:
    """A step with its slots and its chain. `repeats` counts the identities so far, and gains this step's."""
    slots = []
    chain = step.key
    for index, text, call in _texts(step, earlier):
        content = text.node.value.encode()
        content_hash = digest(content)
        identity = fingerprint(_identity_of(call) if call else step.mark, content_hash)
        key = identity
        if identity in repeats:
            key = fingerprint(identity, repeats[identity])
        repeats[identity] += 1
        quotes_marker = _MARKER.search(content) is not None
        slots.append(Slot(text, index, step.number, call, content_hash, len(content), identity, key, quotes_marker))
        chain = fingerprint(chain, content_hash)
    compacts = any(item.compacts for item in (*step.turn, *step.rest))
    return msgspec.structs.replace(step, slots=slots, chain=chain, compacts=compacts)


def _texts(step: Step, earlier: Sequence[Step]) -> Iterator[tuple[int, Text, Call | None]]:
    """A step's texts, each with its item's index and its call."""
    by_id = {call.id: call for call in step.calls if call.id}
    unanswered = list(step.calls)
    named: Call | None = None
    call: Call | None = None
    for index, item in enumerate(step.rest, step.first + len(step.turn)):
        for text in item.texts:
            if text.call is not named:  # The parts of one result share this object.
                named = text.call
                call = named and (by_id.get(named.id) or _find_call(named, unanswered, earlier))
            yield index, text, call


def _find_call(named: Call, unanswered: list[Call], earlier: Sequence[Step]) -> Call:
    """A result without the id of one of its turn's calls answers the next call of that name, or is late."""
    for position, call in enumerate(unanswered):
        if call.name == named.name and not (call.id and named.id):
            return Call(named.id, call.name, unanswered.pop(position).arguments)
    for step in reversed(earlier):
        for call in step.calls:
            if call.id and call.id == named.id:
                return call
    return named
