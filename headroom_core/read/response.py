"""Watching a response go by, for its ids and its usage. Nothing that we fail to read is held up or changed."""

import logging
from functools import cached_property

from headroom_core.wire import sse
from headroom_core.wire.call import Call
from headroom_core.wire.errors import error_in_stream
from headroom_core.wire.reply import UNEXPECTED_FORM, Json, Reply
from headroom_core.wire.shape import Item, Wire
from headroom_core.wire.spans import document, dumps, loads

logger = logging.getLogger(__name__)


class Response:
    """The reader of the response to one request."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.replies: list[Reply] = []
        """One for each round."""
        self.error = b""
        """The error that a stream reported after its status had said that all was well."""
        self._next_reply()

    @property
    def reply(self) -> Reply:
        """The reply of the latest round."""
        return self.replies[-1]

    @property
    def ended(self) -> bool:
        """Whether the client may act on what it has without waiting for the stream to close."""
        return self._done or (self.reply.complete and not self.reply.has_epilogue)

    @property
    def shown_id(self) -> str:
        """The id by which the client knows the response."""
        return self.reply.id

    @property
    def failed_at_once(self) -> bool:
        """Whether the stream was an error, with nothing before it that the client could keep."""
        return bool(self.error) and not any(item.said or item.calls or item.signed for item in self.items)

    def take_chunk(self, chunk: bytes) -> bytes:
        """Read part of an event stream, or its end from an empty chunk. Returns what the client is to get."""
        return b"".join(self._take(event) for event in self._parser.feed(chunk))

    def take_event(self, event: Json) -> None:
        """Read one parsed event."""
        try:
            if error := error_in_stream(event):
                self.error = dumps(error)
            self.reply.take_event(event)
        except UNEXPECTED_FORM:
            logger.debug("An event of an unknown form was passed on unread.")

    def take_document(self, body: bytes) -> None:
        """Read a response that is no stream."""
        try:
            self.reply.take_document(loads(body))
        except UNEXPECTED_FORM:
            logger.debug("A response of an unknown form was passed on unread.")

    @cached_property
    def items(self) -> list[Item]:
        """What the provider added to the history, in all rounds. It is for a response that has ended."""
        return [item for reply in self.replies for item in self._items_of(reply)]

    @property
    def shown_calls(self) -> list[Call]:
        """The calls in the turn as the client has it."""
        return [call for item in self.items for call in item.calls]

    def _take(self, raw: sse.Event) -> bytes:
        data = raw.data
        event = loads(data)
        self._done |= data == b"[DONE]"
        if not isinstance(event, dict):
            return self._shown(raw.raw, None)
        self.take_event(event)
        try:
            return self._shown(raw.raw, event)
        except UNEXPECTED_FORM:
            return raw.raw

    def _shown(self, raw: bytes, event: Json | None) -> bytes:
        """What the client gets for an event."""
        return raw

    def _next_reply(self) -> None:
        self._parser = sse.Parser()
        self._done = False
        self.replies.append(self.wire.reply())

    def _items_of(self, reply: Reply) -> list[Item]:
        return [self.wire.item(document(raw)) for raw in reply.history()]
