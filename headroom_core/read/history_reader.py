"""Reading a request's history. What we have read before costs only a hash."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from blake3 import blake3

from headroom_core.hashing import digest
from headroom_core.memo import Memo
from headroom_core.read.history import History, Origin, Step, steps_of
from headroom_core.wire.reply import UNEXPECTED_FORM
from headroom_core.wire.shape import Item, Wire
from headroom_core.wire.spans import Node, Unreadable, document

REMEMBERED_BYTES = 12 << 20
ITEM_BYTES = 1000
"""About what an item takes in memory, beyond its own bytes."""
SAMPLE_BYTES = 1024
UNSETTLED_STEPS = 4
"""Clients move their cache markers about in the newest steps."""

type _Clue = tuple[str, int, str]


class _Cut(NamedTuple):
    """The history up to the end of a step's first item, which shows that the steps before it are whole."""

    step: int
    length: int
    hash: bytes


class _Known(NamedTuple):
    """A history without its body: to keep whole bodies would riddle the heap with holes."""

    clue: _Clue
    steps: Sequence[Step]
    items: Sequence[Item]
    offsets: Sequence[int]
    cuts: Sequence[_Cut]


_KNOWN: Memo[_Clue, _Known] = Memo(REMEMBERED_BYTES)


class KnownStart:
    """As much of a known history as a new one begins with. The bytes are hashed once, from cut to cut."""

    def __init__(self, data: bytes, offset: int, known: _Known | None) -> None:
        self.data = data
        self.offset = offset
        self.known = known
        self.cuts: list[_Cut] = []
        self._hasher = blake3()
        if known:
            self._follow(known.cuts)

    @property
    def known_bytes(self) -> range:
        """The part of the body that need not be scanned."""
        return range(self.offset + 1, self.offset + self._length)

    def add_cut(self, step: int, length: int) -> _Cut:
        """Hash on, up to this length of the history."""
        self._hasher.update(memoryview(self.data)[self.offset + self._length : self.offset + length])
        self.cuts.append(_Cut(step, length, self._hasher.digest()))
        return self.cuts[-1]

    def history(self, node: Node) -> History:
        """The known steps, and the items up to the last cut."""
        if not (self.known and self.cuts):
            return History(node)
        last = self.cuts[-1].step
        count = self.known.steps[last].first + 1
        return History(node, self.known.items[:count], self.known.offsets[:count], self.known.steps[:last])

    @property
    def _length(self) -> int:
        return self.cuts[-1].length if self.cuts else 0

    def _follow(self, cuts: Sequence[_Cut]) -> None:
        for cut in cuts:
            before = self._hasher.copy()
            if self.add_cut(cut.step, cut.length) != cut:
                self._hasher = before
                self.cuts.pop()
                return


class HistoryReader:
    """Reads histories, and remembers the newest ones."""

    def __init__(self) -> None:
        self._known = _KNOWN.apart()

    def recognise(self, wire: Wire, body: bytes) -> KnownStart:
        """What is known of a body before it is parsed, by a guess at where its history is. `read` checks the guess."""
        opening = f'"{wire.history_key}":['.encode()
        position = body.find(opening)
        if position < 0:
            return KnownStart(body, 0, None)
        return self._start(wire, body, position + len(opening) - 1)

    def read(self, wire: Wire, node: Node, origin: Origin | None, start: KnownStart) -> History:
        """The history in `node`. Only a request that holds just new items has an `origin`."""
        if origin or not node.is_array:
            return _read_on(History(node), wire, origin or Origin())
        if start.data is not node.data or start.offset != node.start:
            start = self._start(wire, node.data, node.start)
        known = start.history(node)
        history = _read_on(known, wire, Origin())
        for step in history.steps[len(known.steps) + 1 :][-UNSETTLED_STEPS:]:
            start.add_cut(step.number, history.offsets[step.first] + step.turn[0].node.end)
        if start.known:
            self._known.pop(start.known.clue)
        self._remember(wire, history, start.cuts[-UNSETTLED_STEPS:])
        return history

    def _start(self, wire: Wire, data: bytes, offset: int) -> KnownStart:
        candidates = map(self._known.get, _clues(wire, data, offset, len(data) - offset))
        return KnownStart(data, offset, next(filter(None, candidates), None))

    def _remember(self, wire: Wire, history: History, cuts: Sequence[_Cut]) -> None:
        node = history.node
        if cuts and (clue := next(_clues(wire, node.data, node.start, cuts[0].length), None)):
            weight = node.end - node.start + ITEM_BYTES * len(history.items)
            self._known.put(clue, _Known(clue, history.steps, history.items, history.offsets, cuts), weight)


def _read_on(known: History, wire: Wire, origin: Origin) -> History:
    """A history whose start is known, read to its end."""
    node = known.node
    if not node.is_array:
        spans = [node]
    elif known.items:
        spans = node.elements(after=known.spans(len(known.items) - 1, 1)[0].end)
    else:
        spans = node.elements()
    items = [*known.items, *(_item(wire, span) for span in spans)]
    offsets = [*known.offsets, *(span.start - node.start for span in spans)]
    return History(node, items, offsets, steps_of(items, wire, origin, known.steps))


def _item(wire: Wire, span: Node) -> Item:
    """An item of an unknown form has no slots, and does not cost the others their replay."""
    node = document(span.raw)
    try:
        return wire.item(node)
    except (Unreadable, RecursionError, *UNEXPECTED_FORM):
        node.data.decode()  # What is not even UTF-8 is no JSON, and the provider will refuse the whole request.
        return Item(node, "system")


def _clues(wire: Wire, data: bytes, offset: int, length: int) -> Iterator[_Clue]:
    """Keys that a history keeps as it grows: the bytes before each power of two, largest first.

    They only find a candidate. Conversations that open alike soon differ there.
    """
    for power in range(length.bit_length() - 1, SAMPLE_BYTES.bit_length(), -1):
        end = offset + (1 << power)
        yield wire.name, power, digest(data[end - SAMPLE_BYTES : end])
