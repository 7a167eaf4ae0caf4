"""One HTTP response on its way to the client. It streams as it arrives; only its end waits, until it is recorded."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from mitmproxy import http

from headroom_core.exchange import Exchange
from headroom_core.faults import contained
from headroom_core.tools.hidden_rounds import JoinedResponse, RoundFailed
from headroom_core.wire.spans import Unreadable
from headroom_mitm.hooks import codings, rounds
from headroom_mitm.hooks.service import Service
from headroom_mitm.hooks.streams import Source


class Relay(Source):
    def __init__(self, service: Service, flow: http.HTTPFlow, exchange: Exchange) -> None:
        self._service, self._flow, self._exchange = service, flow, exchange
        self._reader = exchange.response
        self._decoder: codings.Decoder | None = None
        self._finished = False

    def begin(self, response: http.Response) -> None:
        """Choose, from its headers, how a response is read. mitmproxy buffers it unless `stream` is set."""
        plan, may_join = self._exchange.plan, isinstance(self._reader, JoinedResponse)
        if plan and rounds.is_event_stream(response):
            with suppress(Unreadable):
                self._decoder = codings.Decoder(codings.coding_of(response))
            response.stream = self if self._decoder else True
            if self._decoder and may_join:
                _unframe(response)
        elif not plan or (plan.request.envelope.streams and response.status_code == 200 and not may_join):
            response.stream = True

    def __call__(self, chunk: bytes) -> list[bytes]:
        reader, shown = self._reader, chunk
        assert reader
        with contained("The rest of the response is passed on unread."):
            decoder, self._decoder = self._decoder, None
            if decoder:
                data = decoder.feed(chunk)
                taken = reader.take_chunk(data) if data or not chunk else b""
                shown = taken if isinstance(reader, JoinedResponse) else chunk
            self._decoder = decoder
        if isinstance(reader, JoinedResponse) and reader.joining:
            self.sequel = None if chunk else self._continued(reader)
        elif reader.ended and not self._finished:
            self.sequel, shown = self._recorded_first(shown), b""
        return [shown] if shown else []

    async def end(self) -> None:
        """The provider has sent all that it will, or the flow has failed."""
        response, body = self._flow.response, b""
        status = response.status_code if response else 0
        if response and not response.stream and not self._flow.error and self._reader:
            body = content if isinstance(content := codings.decoded(response), bytes) else b""
            if status == 200:
                await self._service.run(self._reader.take_document, body)
                if isinstance(self._reader, JoinedResponse) and self._reader.joining:
                    await self._replace(response, self._reader)
        await self._finish(status, body)
        if response and response.stream is self:
            response.stream = True  # mitmweb keeps the flow, and need not keep us.

    async def _finish(self, status: int, error: bytes = b"") -> None:
        if not self._finished:
            self._finished = True
            await self._service.finish(self._flow, self._exchange, status, error)

    async def _recorded_first(self, ending: bytes) -> AsyncGenerator[bytes]:
        await self._finish(200)
        yield ending

    async def _continued(self, reader: JoinedResponse) -> AsyncGenerator[bytes]:
        ending = None
        with contained("The client gets an error."):
            try:
                async with aclosing(rounds.play(self._service, self._flow, reader)) as pieces:
                    async for piece in pieces:
                        yield piece
                ending = reader.ending()
            except RoundFailed as failure:
                ending = reader.failure(failure)
        await self._finish(200)
        yield reader.failure(RoundFailed("The Headroom proxy failed during a retrieval.")) if ending is None else ending

    async def _replace(self, response: http.Response, reader: JoinedResponse) -> None:
        async with aclosing(self._continued(reader)) as pieces:
            async for piece in pieces:
                if self._finished:
                    response.status_code, response.content = reader.status, piece
                elif not self._flow.client_conn.connected:
                    return


def _unframe(response: http.Response) -> None:
    """A response that may be joined goes out decoded, and its length is not known."""
    response.headers.pop("content-encoding", None)
    if response.headers.pop("content-length", None) and response.is_http11:
        response.headers["transfer-encoding"] = "chunked"
