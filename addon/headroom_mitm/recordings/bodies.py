"""The bodies of the requests that a transcript stands for.

The engine's work grows with the history in a body. So where a client could have let the server hold its history, a body
has only the new items, and the whole is put together when the engine asks for it to be resent.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from headroom_core.hashing import fingerprint
from headroom_core.wire.reply import Json
from headroom_core.wire.spans import Unreadable, dumps

UNRECORDED_TOOLS = ({"name": "unrecorded"},)
NO_REQUEST = Unreadable("it is not in the transcript")


class Encodable(Protocol):
    """An item of a history. Only the same object counts as the same item."""

    @property
    def encoded(self) -> bytes: ...


class _Held(NamedTuple):
    """A response that a later request can continue."""

    id: str
    start: int
    """Its place in the history."""
    items: Sequence[Encodable]


class BodyWriter:
    """Writes one agent's requests, in their order."""

    def __init__(self, history_key: str, holding: Callable[[str], Json]) -> None:
        """`holding` gives the fields that have the server hold a history: a new one, or that of a response's id."""
        self._history_key = history_key
        self._holding = holding
        self._held: _Held | None = None

    def whole(self, fields: Json, sent: Sequence[Encodable]) -> bytes | Unreadable:
        """A request with all of its history."""
        if not sent:
            return NO_REQUEST
        head = dumps(fields | {"tools": UNRECORDED_TOOLS, self._history_key: []}).removesuffix(b"]}")
        pieces = [item.encoded for item in sent]
        pieces[0] = head + pieces[0]
        pieces[-1] += b"]}"
        return b",".join(pieces)

    def short(
        self, fields: Json, sent: Sequence[Encodable], response_id: str, response: Sequence[Encodable]
    ) -> tuple[bytes | Unreadable, Callable[[], bytes | Unreadable]]:
        """A request with as little of its history as will do, and what makes the one with all of it."""
        whole = partial(self.whole, fields | self._holding(""), sent)
        held = self._held
        if sent and response:
            self._held = _Held(response_id, len(sent), response)
        if held:
            end = held.start + len(held.items)
            if sent[held.start : end] == held.items and sent[end:]:
                return self.whole(fields | self._holding(held.id), sent[end:]), whole
        return whole(), whole


def with_digest(item: Json, key: str) -> Json:
    """An item with a digest in the place of its sealed reasoning, which is large and only has to be told apart."""
    return item | {key: fingerprint(item[key])} if item.get(key) else item
