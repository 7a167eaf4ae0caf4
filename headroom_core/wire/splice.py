"""Promise 2: bytes outside an edit are copied. Every change to a body goes through `splice`."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

from headroom_core.wire.spans import Node, dumps

_EMPTY = re.compile(rb".\s*.")


class Edit(NamedTuple):
    """A span of a body, and the bytes that take its place."""

    start: int
    end: int
    replacement: bytes

    def shifted(self, offset: int) -> "Edit":
        return Edit(self.start + offset, self.end + offset, self.replacement)


def splice(body: bytes, edits: Iterable[Edit]) -> bytes:
    """Apply edits that do not overlap. Insertions at one place keep their order."""
    pieces: list[bytes | memoryview] = []
    view = memoryview(body)
    position = 0
    for start, end, replacement in sorted(edits, key=itemgetter(0, 1)):
        if not position <= start <= end <= len(body):
            raise ValueError(f"edit {start}:{end} overlaps another or leaves the body")
        pieces += (view[position:start], replacement)
        position = end
    if not pieces:
        return body
    return b"".join([*pieces, view[position:]])


def replace(node: Node, replacement: bytes) -> Edit:
    return Edit(node.start, node.end, replacement)


def insert(position: int, addition: bytes) -> Edit:
    return Edit(position, position, addition)


def append(container: Node, *additions: bytes) -> Edit:
    """Add elements to an array, or `"key":value` members to an object."""
    comma = b"" if _EMPTY.fullmatch(container.data, container.start, container.end) else b","
    return insert(container.end - 1, comma + b",".join(additions))


def remove(elements: Sequence[Node], positions: Collection[int]) -> list[Edit]:
    """Take elements out of an array, each with one comma. At least one element has to stay."""
    first_kept = next(position for position in range(len(elements)) if position not in positions)
    edits = [Edit(elements[n - 1].end, elements[n].end, b"") for n in positions if n > first_kept]
    if first_kept:
        edits.append(Edit(elements[0].start, elements[first_kept].start, b""))
    return edits


def array_of(elements: Iterable[bytes]) -> bytes:
    return b"[%s]" % b",".join(elements)


def object_of(members: Mapping[str, bytes]) -> bytes:
    return b"{%s}" % b",".join(dumps(key) + b":" + value for key, value in members.items())
