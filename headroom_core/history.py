"""A request's history as steps and slots, each with a key that is the same on every later request.

Old history costs a scan and a comparison: steps whose bytes we have read before are reused.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise

import msgspec

from headroom_core.call import Call
from headroom_core.digest import digest, fingerprint
from headroom_core.memo import Memo
from headroom_core.usage.manifest import USER_TEXT
from headroom_core.wire.shape import Item, Text, Wire
from headroom_core.wire.spans import Node, document
from headroom_core.wire.splice import Edit

REUSED_BYTES = 12 << 20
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
    steps: list[Step]
    items: list[Item]
    spans: list[Node]
    """Where each item lies in this request's body."""
    slots: list[Slot]

    @property
    def live(self) -> Step:
        """The step that holds the live zone."""
        return self.steps[-1]

    @property
    def visible(self) -> Sequence[Step]:
        """The steps since the provider last compacted the history."""
        compacted = (n for n, step in enumerate(self.steps) if step.compacts)
        return self.steps[max(compacted, default=0) :]

    def place(self, item: int, edit: Edit) -> Edit:
        """An edit to an item, as an edit to the body."""
        return edit.shifted(self.spans[item].start)

    def in_body(self, item: int, node: Node) -> Node:
        span = self.spans[item]
        return Node(span.data, span.start + node.start, span.start + node.end)


class HistoryReader:
    def __init__(self) -> None:
        self._earlier: Memo[str, tuple[list[Item], list[Step]]] = Memo(REUSED_BYTES)

    def read(self, wire: Wire, node: Node, origin: Origin | None) -> History:
        spans = node.elements() if node.is_array else [node]
        opening = "" if origin or len(spans) < 4 else wire.name + digest(node.data[node.start : spans[2].end])
        items, steps = _still_there(spans, *(self._earlier.get(opening) or ([], [])))
        items += [wire.item(document(span.raw)) for span in spans[len(items) :]]
        _extend(steps, items, wire, origin or Origin())
        if opening:
            self._earlier.put(opening, (items, steps), node.end - node.start + 1000 * len(items))
        return History(steps, items, spans, [slot for step in steps for slot in step.slots])


def is_unique(identifier: str) -> bool:
    """It looks random, unlike `call_0`."""
    return _RANDOM.search(identifier) is not None


def mark_of(wire: Wire, calls: Sequence[Call], turn: Iterable[Item]) -> str:
    """What tells one assistant turn from another, in the provider's response and in the client's copy alike."""
    if not calls:
        return fingerprint("".join("".join(item.said for item in turn).split()))
    return fingerprint([_identity(call) if wire.names_calls else (call.name, call.arguments) for call in calls])


def _identity(call: Call) -> object:
    # Clients tidy arguments before they resend them, so an id that can stand alone does.
    return call.id if is_unique(call.id) else (call.id, call.name, call.arguments)


def _still_there(spans: list[Node], items: list[Item], steps: list[Step]) -> tuple[list[Item], list[Step]]:
    same = 0
    for span, item in zip(spans, items, strict=False):
        if span.end - span.start != item.node.end or not span.data.startswith(item.node.data, span.start):
            break
        same += 1
    # A step is known to be whole only if the first item of the next one is still there too.
    return items[:same], [step for step, following in pairwise(steps) if following.first < same]


def _extend(steps: list[Step], items: list[Item], wire: Wire, origin: Origin) -> None:
    repeats = Counter(slot.identity for step in steps for slot in step.slots)
    position = steps[-1].first + len(steps[-1].turn) + len(steps[-1].rest) if steps else 0
    while position < len(items) or not steps:
        turn = _run(items, position, assistant=True) if steps else []
        rest = _run(items, position + len(turn), assistant=False)
        if steps:
            calls = [call for item in turn for call in item.calls]
            mark = mark_of(wire, calls, turn)
            key = fingerprint(steps[-1].chain, mark)
            step = Step(position, steps[-1].number + 1, turn, rest, calls, mark, key, key)
        else:
            step = Step(0, origin.turn, turn, rest, origin.calls, origin.mark, origin.chain, origin.chain)
        steps.append(step)
        for index, text, call in _texts(steps):
            content = text.node.value.encode()
            content_hash = digest(content)
            identity = fingerprint(_identity(call) if call else step.mark, content_hash)
            key = fingerprint(identity, repeats[identity]) if identity in repeats else identity
            repeats[identity] += 1
            step.slots.append(Slot(text, index, step.number, call, content_hash, len(content), identity, key))
            step.chain = fingerprint(step.chain, content_hash)
        position += len(turn) + len(rest)


def _run(items: list[Item], start: int, *, assistant: bool) -> list[Item]:
    end = start
    while end < len(items) and (items[end].role == "assistant") == assistant:
        end += 1
    return items[start:end]


def _texts(steps: list[Step]) -> Iterator[tuple[int, Text, Call | None]]:
    """The last step's texts, each with its item's index and its call."""
    step = steps[-1]
    by_id = {call.id: call for call in step.calls if call.id}
    unanswered = list(step.calls)
    named = call = None
    for index, item in enumerate(step.rest, step.first + len(step.turn)):
        for text in item.texts:
            if text.call is not named:  # The parts of one result share this object.
                named = call = text.call
                if named and named.id in by_id:
                    call = by_id[named.id]
                elif named:
                    call = _find_call(named, unanswered, steps)
            yield index, text, call


def _find_call(named: Call, unanswered: list[Call], steps: list[Step]) -> Call:
    """A result without the id of one of this turn's calls answers the next of that name, or is late."""
    for position, call in enumerate(unanswered):
        if call.name == named.name and not (call.id and named.id):
            return Call(named.id, call.name, unanswered.pop(position).arguments)
    earlier = chain.from_iterable(step.calls for step in reversed(steps))
    return next((call for call in earlier if call.id and call.id == named.id), named)
