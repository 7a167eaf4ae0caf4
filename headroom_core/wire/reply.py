"""What an API shape has to say about its responses: how to read one, and how to join several into one."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from functools import reduce
from operator import getitem
from typing import Any, ClassVar

import msgspec

from headroom_core.wire.spans import dumps

type Json = dict[str, Any]


class Usage(msgspec.Struct, frozen=True, omit_defaults=True):
    """The provider's own token counts for one request. The four kinds of input do not overlap."""

    uncached: int = 0
    read: int = 0
    written: int = 0
    written_long: int = 0
    """Written for the longer lifetime, at its higher price."""
    output: int = 0

    @property
    def input(self) -> int:
        return self.uncached + self.read + self.written + self.written_long


def count_in(counts: Any, *path: str) -> int:
    """One figure of a usage object, or 0. Gateways leave figures out, and write them as floats or as text."""
    try:
        return msgspec.convert(reduce(getitem, path, counts), int, strict=False)
    except (LookupError, TypeError, ValueError):
        return 0


class Reply(ABC):
    """One response of the provider, put together from its events or read whole."""

    has_epilogue: ClassVar[bool] = False
    """Usage may still follow the event that completes it."""

    def __init__(self) -> None:
        self.id = ""
        self.complete = False

    @abstractmethod
    def take_event(self, event: Json) -> None: ...

    @abstractmethod
    def take_document(self, document: Json) -> None: ...

    @abstractmethod
    def items(self) -> list[Json]:
        """The assistant's turn, as a later request would hold it."""

    @abstractmethod
    def usage(self) -> Usage: ...

    def history(self) -> list[bytes]:
        return [dumps(item) for item in self.items()]


class Joiner(ABC):
    """Shows the client one response, without our calls, where the provider gave several.

    Until it withholds a call it changes nothing. From then on it also holds back each round's ending, since only
    the last one may reach the client.
    """

    ping: ClassVar[bytes] = b": ping\n\n"

    def __init__(self, own: Collection[str]) -> None:
        self.own = own
        self.joining = False
        self.first_round = True
        self._shown = 0
        self._places: dict[int, int | None] = {}

    @abstractmethod
    def show(self, event: Json) -> Json | None:
        """The event as the client is to see it, if at all. It is ignored while `joining` is off."""

    @abstractmethod
    def ending(self, last: Reply) -> bytes:
        """The end of the stream."""

    @abstractmethod
    def document(self, documents: Sequence[Json]) -> Json:
        """The whole response, for a client that does not stream."""

    @abstractmethod
    def error(self, message: str) -> Json:
        """A server error, as the provider would word it in a body."""

    def error_event(self, error: Json) -> Json:
        """An error body, as the provider would send it in mid-stream."""
        return error

    def next_round(self) -> None:
        self.first_round = False
        self._places.clear()

    def place(self, index: int, tool: str | None = None) -> int | None:
        """The client's index for one of this round's, without gaps. None for a call of ours."""
        if index not in self._places:
            withheld = tool in self.own
            self._places[index] = None if withheld else self._shown
            self._shown += not withheld
            self.joining |= withheld
        return self._places[index]
