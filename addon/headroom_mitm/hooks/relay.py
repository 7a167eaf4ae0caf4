"""One HTTP response on its way to the client. It streams as it arrives; only its end waits, until it is recorded."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from mitmproxy import http

from headroom_core.exchange import Ending, Exchange
from headroom_core.faults import contained
from headroom_core.read.response import Response
from headroom_core.tools.hidden_rounds import JoinedResponse, RoundFailed
from headroom_core.wire.spans import Unreadable
from headroom_mitm.hooks import codings
from headroom_mitm.hooks.own_requests import OwnRequest, is_event_stream
from headroom_mitm.hooks.service import Service
from headroom_mitm.hooks.streams import WaitingSource


def headers_of(message: http.Message) -> dict[str, str]:
    """A message's headers, with their names in lower case and repeated lines joined."""
    joined: dict[str, str] = {}
    for name, value in message.headers.fields:
        key = name.decode("latin-1").lower()
        text = value.decode(errors="replace")
        joined[key] = f"{joined[key]},{text}" if key in joined else text
    return joined


class Relay(WaitingSource):
    """Passes a response on, gives it to the exchange's reader, and plays hidden rounds if that asks for them."""

    def __init__(self, service: Service, flow: http.HTTPFlow, exchange: Exchange) -> None:
        self._service = service
        self._flow = flow
        self._exchange = exchange
        self._reader = exchange.response
        self._joined = self._reader if isinstance(self._reader, JoinedResponse) else None
        self._decoder: codings.Decoder | None = None
        self._finished = False

    def begin(self, response: http.Response) -> None:
        """Choose, from its headers, how a response is read. mitmproxy buffers it unless `stream` is set."""
        if not self._reader:
            response.stream = True
        elif is_event_stream(response):
            with suppress(Unreadable):
                self._decoder = codings.Decoder(codings.coding_of(response))
            response.stream = self if self._decoder else True
            if self._decoder and self._joined:
                _unframe(response)
        elif self._exchange.streams and response.status_code == 200 and not self._joined:
            response.stream = True

    def __call__(self, chunk: bytes) -> list[bytes]:
        assert self._reader
        shown = self._read(self._reader, chunk)
        if self._joined and self._joined.joining:
            if not chunk:
                self.sequel = self._continued(self._joined)
        elif self._reader.ended and not self._finished:
            self.sequel = self._recorded_first(shown)
            return []
        return [shown] if shown else []

    async def end(self) -> None:
        """The provider has sent all that it will, or the flow has failed."""
        response = self._flow.response
        if not response:
            await self._finish(0)
            return
        body = b""
        if self._reader and not response.stream and not self._flow.error:
            body = await self._read_whole(self._reader, response)
        await self._finish(response.status_code, body)
        if response.stream is self:
            response.stream = True  # mitmweb keeps the flow, and need not keep us.

    def _read(self, reader: Response, chunk: bytes) -> bytes:
        """Give a chunk to the reader, and return what the client is to get."""
        decoder = self._decoder
        if not decoder:
            return chunk
        self._decoder = None
        with contained("The rest of the response is passed on unread."):
            data = decoder.feed(chunk)
            shown = reader.take_chunk(data) if data or not chunk else b""
            self._decoder = decoder
            if self._joined:
                return shown
        return chunk

    async def _read_whole(self, reader: Response, response: http.Response) -> bytes:
        body = codings.decoded(response)
        if isinstance(body, Unreadable):
            return b""
        if response.status_code == 200:
            await self._service.run(reader.take_document, body)
            if self._joined and self._joined.joining:
                await self._replace(response, self._joined)
        return body

    async def _finish(self, status: int, error: bytes = b"") -> None:
        if self._finished:
            return
        self._finished = True
        headers = headers_of(self._flow.response) if self._flow.response else {}
        await self._service.finish(self._flow, self._exchange, Ending(status, headers, error))

    async def _recorded_first(self, ending: bytes) -> AsyncGenerator[bytes]:
        await self._finish(200)
        yield ending

    async def _continued(self, joined: JoinedResponse) -> AsyncGenerator[bytes]:
        """Play hidden rounds until the turn is the client's. The last piece is the response's ending."""
        failure: RoundFailed | None = RoundFailed("The Headroom proxy failed during a retrieval.")
        with contained("The client gets an error."):
            try:
                while (body := await self._service.run(joined.advance)) is not None:
                    hidden_round = OwnRequest(self._flow, body, "Headroom: hidden round")
                    async with aclosing(hidden_round.read_into(joined, joined.ping)) as pieces:
                        async for piece in pieces:
                            yield piece
                ending = joined.ending()
                failure = None
            except RoundFailed as failed:
                failure = failed
        await self._finish(200)
        yield joined.failure(failure) if failure else ending

    async def _replace(self, response: http.Response, joined: JoinedResponse) -> None:
        async with aclosing(self._continued(joined)) as pieces:
            async for piece in pieces:
                if self._finished:
                    response.status_code = joined.status
                    response.content = piece
                elif not self._flow.client_conn.connected:
                    return


def _unframe(response: http.Response) -> None:
    """A response that may be joined goes out decoded, and its length is not known."""
    response.headers.pop("content-encoding", None)
    if response.headers.pop("content-length", None) and response.is_http11:
        response.headers["transfer-encoding"] = "chunked"
