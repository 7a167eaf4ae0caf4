"""What an API shape has to say about its responses: how to read one, and how to join several into one."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any, ClassVar

import msgspec

from headroom_core.wire.spans import dumps

type Json = dict[str, Any]

UNEXPECTED_FORM = (LookupError, TypeError, AttributeError, ValueError)
"""What reading JSON raises when it is not in the form that was expected."""


class Usage(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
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


class Allowance(msgspec.Struct, frozen=True, omit_defaults=True):
    """The state of a subscription's limits, as a response's headers give it."""

    used: Mapping[str, float] = {}
    """For each window, such as `5h`, the share of its limit that is spent."""
    extra_usage: bool = False
    """The request was billed apart from the plan."""
    exhausted: bool = False

    @property
    def billed_despite_room(self) -> bool:
        """Whether the request was billed as extra usage although the plan could have paid."""
        return self.extra_usage and not self.exhausted and all(share < 1 for share in self.used.values())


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
        self.cut_off = False
        """The model ran out of tokens, perhaps in the middle of a call."""
        self.miss_reason = ""
        """The provider's code for why the request missed its cache, if it gives one."""

    @abstractmethod
    def take_event(self, event: Json) -> None:
        """Read one event of a stream."""

    @abstractmethod
    def take_document(self, document: Json) -> None:
        """Read a response that is no stream."""

    @abstractmethod
    def items(self) -> list[Json]:
        """The assistant's turn, as a later request would hold it."""

    @abstractmethod
    def drop_calls(self, tools: Collection[str]) -> None:
        """Take the calls to these tools out of the turn."""

    @abstractmethod
    def usage(self) -> Usage:
        """The provider's counts for this response."""

    def other_usage(self) -> list[tuple[str, Usage]]:
        """Work that is billed beside `usage`, such as an advisor's, each with its model if that is another."""
        return []

    def history(self) -> list[bytes]:
        """The assistant's turn, as elements of a history."""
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
        """The whole response, for a client that does not stream. It has the last round's id."""

    @abstractmethod
    def error(self, message: str) -> Json:
        """A server error, as the provider would word it in a body."""

    def error_event(self, error: Json) -> Json:
        """An error body, as the provider would send it in mid-stream."""
        return error

    def next_round(self) -> None:
        """Get ready for the provider's next response."""
        self.first_round = False
        self._places.clear()

    def place(self, index: int, tool: str | None = None) -> int | None:
        """The client's index for one of this round's, without gaps. None for a call of ours."""
        if index not in self._places:
            if tool in self.own:
                self._places[index] = None
                self.joining = True
            else:
                self._places[index] = self._shown
                self._shown += 1
        return self._places[index]
