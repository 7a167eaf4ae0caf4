"""Server-sent events, correct at any chunk boundary. The events' `raw` bytes add up to the stream."""

import re
from typing import Any, NamedTuple

from headroom_core.wire.spans import dumps

_BLANK_LINE = re.compile(rb"(?>\r\n|\n|\r){2}")


class Event(NamedTuple):
    raw: bytes

    @property
    def data(self) -> bytes:
        lines = self.raw.splitlines()
        return b"\n".join(line[5:].removeprefix(b" ") for line in lines if line.startswith(b"data:"))


class Parser:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> list[Event]:
        """The events that this chunk completes. An empty chunk ends the stream."""
        resume = max(len(self._buffer) - 2, 0)
        self._buffer += chunk
        ends = [match.end() for match in _BLANK_LINE.finditer(self._buffer, resume)]
        if not chunk and self._buffer:
            ends = [len(self._buffer)]
        events = [Event(bytes(self._buffer[start:end])) for start, end in zip([0, *ends], ends, strict=False)]
        del self._buffer[: ends[-1] if ends else 0]
        return events


def encode(event: dict[str, Any]) -> bytes:
    name = f"event: {event['type']}\n".encode() if "type" in event else b""
    return b"%sdata: %s\n\n" % (name, dumps(event))
