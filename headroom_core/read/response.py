"""Watching a response go by, for its ids and its usage. Nothing that we fail to read is held up or changed."""

import logging
from collections.abc import Collection, Sequence

from headroom_core.conversation.ledger import Entry
from headroom_core.conversation.lineage import Owed
from headroom_core.usage.manifest import Line
from headroom_core.wire import sse
from headroom_core.wire.call import Call
from headroom_core.wire.reply import Json, Reply
from headroom_core.wire.shape import Item, Wire
from headroom_core.wire.spans import document, loads

logger = logging.getLogger(__name__)

UNEXPECTED_FORM = (LookupError, TypeError, AttributeError, ValueError)


class Response:
    def __init__(self, wire: Wire, own: Collection[str]) -> None:
        self.wire, self.own = wire, own
        self.replies: list[Reply] = []
        # What hidden rounds add, if there are any.
        self.lines: list[Line] = []
        self.owed: Sequence[Owed] = ()
        self.entry: Entry | None = None
        self._next_reply()

    @property
    def reply(self) -> Reply:
        return self.replies[-1]

    @property
    def ended(self) -> bool:
        """The client may act on what it has without waiting for the stream to close."""
        return self._done or (self.reply.complete and not self.reply.has_epilogue)

    @property
    def joining(self) -> bool:
        """A call has been withheld, so the response needs `advance` and an ending from us."""
        return False

    @property
    def compacts(self) -> bool:
        return any(self.wire.item(document(raw)).compacts for raw in self.reply.history())

    def take_chunk(self, chunk: bytes) -> bytes:
        """Read part of an event stream, or its end from an empty chunk. Returns what the client is to get."""
        return b"".join(self._take(event) for event in self._parser.feed(chunk))

    def take_event(self, event: Json) -> None:
        try:
            self.reply.take_event(event)
        except UNEXPECTED_FORM:
            logger.debug("An event of an unknown form was passed on unread.")

    def take_document(self, body: bytes) -> None:
        try:
            self.reply.take_document(loads(body))
        except UNEXPECTED_FORM:
            logger.debug("A response of an unknown form was passed on unread.")

    def turn(self) -> list[Item]:
        """The assistant's items of all rounds."""
        return [item for reply in self.replies for item in self._items(reply)]

    def _take(self, raw: sse.Event) -> bytes:
        event = loads(data := raw.data)
        self._done |= data == b"[DONE]"
        if not isinstance(event, dict):
            return self._shown(raw.raw, None)
        self.take_event(event)
        try:
            return self._shown(raw.raw, event)
        except UNEXPECTED_FORM:
            return raw.raw

    def _shown(self, raw: bytes, event: Json | None) -> bytes:
        return raw

    def _next_reply(self) -> None:
        self._parser, self._done = sse.Parser(), False
        self.replies.append(self.wire.reply())

    def _items(self, reply: Reply) -> list[Item]:
        return [item for raw in reply.history() if (item := self.wire.item(document(raw))).role == "assistant"]

    def _calls(self, reply: Reply) -> list[Call]:
        return [call for item in self._items(reply) for call in item.calls]
