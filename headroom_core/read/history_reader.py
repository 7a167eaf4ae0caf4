"""Reading a request's history. What we have read before costs only a hash."""

from collections.abc import Iterator
from typing import NamedTuple

from blake3 import blake3

from headroom_core.digest import digest
from headroom_core.memo import Memo
from headroom_core.read.history import History, Origin, Step
from headroom_core.read.history_steps import completed
from headroom_core.wire.shape import Item, Wire
from headroom_core.wire.spans import Node

REUSED_BYTES = 12 << 20
ITEM_BYTES = 1000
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
    """A history without its bytes: to keep whole bodies would riddle the heap with holes."""

    clue: _Clue
    steps: list[Step]
    items: list[Item]
    offsets: list[int]
    cuts: list[_Cut]


class Start:
    """As much of a known history as a new one begins with. The bytes are hashed once, from cut to cut."""

    def __init__(self, data: bytes, offset: int, known: _Known | None) -> None:
        self.data, self.offset, self.known = data, offset, known
        self.cuts: list[_Cut] = []
        self._hasher = blake3()
        for cut in known.cuts if known else ():
            before = self._hasher.copy()
            if self.cut(cut.step, cut.length) != cut:
                self._hasher = before
                self.cuts.pop()
                break

    @property
    def known_bytes(self) -> range:
        return range(self.offset + 1, self.offset + self._length)

    def cut(self, step: int, length: int) -> _Cut:
        self._hasher.update(memoryview(self.data)[self.offset + self._length : self.offset + length])
        self.cuts.append(_Cut(step, length, self._hasher.digest()))
        return self.cuts[-1]

    def history(self, node: Node) -> History:
        if not (self.known and self.cuts):
            return History(node)
        steps, count = self.known.steps[: self.cuts[-1].step], self.known.steps[self.cuts[-1].step].first + 1
        return History(node, steps, self.known.items[:count], self.known.offsets[:count])

    @property
    def _length(self) -> int:
        return self.cuts[-1].length if self.cuts else 0


class HistoryReader:
    def __init__(self) -> None:
        self._known: Memo[_Clue, _Known] = Memo(REUSED_BYTES)

    def recognise(self, wire: Wire, body: bytes) -> Start:
        """Before the body is parsed, by a guess at where its history is. `read` checks the guess."""
        opening = f'"{wire.history_key}":['.encode()
        at = body.find(opening)
        return self._start(wire, body, at + len(opening) - 1) if at >= 0 else Start(body, 0, None)

    def read(self, wire: Wire, node: Node, origin: Origin | None, start: Start) -> History:
        if origin or not node.is_array:
            return completed(History(node), wire, origin or Origin())
        if start.data is not node.data or start.offset != node.start:
            start = self._start(wire, node.data, node.start)
        history = completed(start.history(node), wire, Origin())
        for step in history.steps[start.cuts[-1].step + 1 if start.cuts else 1 :][-UNSETTLED_STEPS:]:
            start.cut(step.number, history.offsets[step.first] + step.turn[0].node.end)
        if start.known:
            self._known.pop(start.known.clue)
        cuts = start.cuts[-UNSETTLED_STEPS:]
        if cuts and (clue := next(_clues(wire, node.data, node.start, cuts[0].length), None)):
            weight = node.end - node.start + ITEM_BYTES * len(history.items)
            self._known.put(clue, _Known(clue, history.steps, history.items, history.offsets, cuts), weight)
        return history

    def _start(self, wire: Wire, data: bytes, offset: int) -> Start:
        candidates = map(self._known.get, _clues(wire, data, offset, len(data) - offset))
        return Start(data, offset, next(filter(None, candidates), None))


def _clues(wire: Wire, data: bytes, offset: int, length: int) -> Iterator[_Clue]:
    """Keys that a history keeps as it grows: the bytes before each power of two, largest first.

    They only find a candidate. Conversations that open alike soon differ there.
    """
    for power in range(length.bit_length() - 1, SAMPLE_BYTES.bit_length(), -1):
        end = offset + (1 << power)
        yield wire.name, power, digest(data[end - SAMPLE_BYTES : end])
