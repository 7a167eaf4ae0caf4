"""JSON values that know where their bytes are.

Nothing here writes JSON back: a reader finds spans, and `splice` copies everything around them.
"""

import re
from typing import Any

import msgspec
import orjson

_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_BEFORE_MEMBER = re.compile(rb'\s*[{,]\s*"(?:[^"\\]|\\.)*+"\s*:\s*')
_BEFORE_ELEMENT = re.compile(rb"\s*[\[,]\s*")
_OBJECT_END = re.compile(rb"[{\s]*\}")
_SURROGATE = re.compile(rb"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)


class Unreadable(Exception):
    """A body that has to go through untouched. The message is a fixed phrase, so that it can be counted."""


class Node(msgspec.Struct, frozen=True, gc=False):
    """A JSON value, as a span of the bytes that hold it."""

    data: bytes
    start: int
    end: int

    @property
    def raw(self) -> bytes:
        return self.data[self.start : self.end]

    @property
    def value(self) -> Any:
        return orjson.loads(self._view)

    @property
    def is_string(self) -> bool:
        return self.data.startswith(b'"', self.start)

    @property
    def is_array(self) -> bool:
        return self.data.startswith(b"[", self.start)

    @property
    def is_object(self) -> bool:
        return self.data.startswith(b"{", self.start)

    @property
    def _view(self) -> memoryview:
        return memoryview(self.data)[self.start : self.end]

    def holds(self, needle: bytes) -> bool:
        return self.data.find(needle, self.start, self.end) >= 0

    def members(self) -> "Members":
        """The members of an object; any other value has none."""
        found = Members()
        if not self.is_object:
            return found
        position = self.start
        for key, raw in _OBJECT.decode(self._view).items():
            before = _BEFORE_MEMBER.match(self.data, position)
            if not before or not self.data.startswith(raw, before.end()):
                raise Unreadable("repeated JSON key")
            position = before.end() + len(raw)
            found[key] = Node(self.data, before.end(), position)
        if not _OBJECT_END.fullmatch(self.data, position, self.end):
            raise Unreadable("repeated JSON key")
        return found

    def elements(self, after: int | None = None) -> list["Node"]:
        """The elements of an array; any other value has none. Those that end at or before `after` are not read."""
        found: list[Node] = []
        position = after or self.start
        if not self.is_array or not (before := _BEFORE_ELEMENT.match(self.data, position, self.end)):
            return found
        for raw in _ARRAY.decode(b"[" + self.data[before.end() : self.end] if after else self._view):
            before = _BEFORE_ELEMENT.match(self.data, position)
            assert before
            position = before.end() + len(raw)
            found.append(Node(self.data, before.end(), position))
        return found


class PartlyRead(Node, frozen=True, gc=False):
    """A value that holds, in one of its arrays, a run of elements which are known to be valid and are not scanned."""

    skip: range

    def members(self) -> "Members":
        view = memoryview(self.data)
        short = b"".join([view[self.start : self.skip.start], b"0", view[self.skip.stop : self.end]])
        found = Members()
        for key, node in Node(short, 0, len(short)).members().items():
            start = self._in_data(node.start)
            end = self._in_data(node.end)
            if start < self.skip.start < end:
                found[key] = PartlyRead(self.data, start, end, self.skip)
            else:
                found[key] = Node(self.data, start, end)
        return found

    def _in_data(self, position: int) -> int:
        position += self.start
        if position > self.skip.start:
            return position + len(self.skip) - 1
        return position


class Members(dict[str, Node]):
    """The members of an object. One that is absent, or of another type than is asked for, reads as empty."""

    def value(self, key: str, default: Any = None) -> Any:
        found = self[key].value if key in self else None
        return default if found is None else found

    def text(self, key: str) -> str:
        return self[key].value if key in self and self[key].is_string else ""

    def string(self, key: str) -> Node | None:
        return self[key] if key in self and self[key].is_string else None

    def members(self, key: str) -> "Members":
        return self[key].members() if key in self else Members()

    def elements(self, key: str) -> list[Node]:
        return self[key].elements() if key in self else []


def document(data: bytes, skip: range = range(0)) -> Node:
    """The value that these bytes hold. `skip` is a run of elements in it that need not be scanned."""
    start = len(data) - len(data.lstrip())
    end = len(data.rstrip())
    if skip:
        return PartlyRead(data, start, end, skip)
    return Node(data, start, end)


def mend_surrogates(data: bytes) -> bytes:
    """A copy, equally long, that the parsers accept: JavaScript clients send half a pair when they cut a string."""
    return _SURROGATE.sub(lambda match: rb"\ufffd" if match[1] else match[0], data)


def loads(data: bytes | str) -> Any:
    """Parse JSON that we may have to write again, so integers of any size survive. None if it is not JSON."""
    try:
        return msgspec.json.decode(mend_surrogates(data.encode() if isinstance(data, str) else data))
    except (ValueError, RecursionError):
        return None


dumps = msgspec.json.encode
