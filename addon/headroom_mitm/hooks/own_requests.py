"""Requests of our own, hidden rounds and refreshes: by the client's route and headers, through mitmproxy's replay."""

import asyncio
from collections.abc import AsyncGenerator

from mitmproxy import ctx, http
from mitmproxy.addons.clientplayback import ReplayHandler
from mitmproxy.proxy import commands
from mitmproxy.proxy.layers.http import HttpErrorHook, HttpResponseHeadersHook, HttpResponseHook

from headroom_core.read.response import Response
from headroom_core.tools.hidden_rounds import RoundFailed
from headroom_core.wire.spans import Unreadable
from headroom_mitm.hooks import codings
from headroom_mitm.hooks.service import USER, user_of

TICK_S = 1.0
TICKS_PER_PING = 5
CLIENTS_OWN_HEADERS = ("idempotency-key", "proxy-authorization")


def is_event_stream(response: http.Response) -> bool:
    """Whether a response is a stream of events. The ChatGPT back end names no content type for its streams."""
    return response.status_code == 200 and "event-stream" in response.headers.get("content-type", "event-stream")


class OwnRequest(ReplayHandler):
    """A copy of a client's request with another body, on a connection of its own."""

    def __init__(self, original: http.HTTPFlow, body: bytes, comment: str) -> None:
        flow = http.HTTPFlow(original.client_conn.copy(), original.server_conn.copy())
        flow.is_replay = "request"
        flow.comment = comment
        flow.metadata[USER] = user_of(original)
        flow.request = original.request.copy()
        flow.request.content = body
        for name in CLIENTS_OWN_HEADERS:
            flow.request.headers.pop(name, None)
        super().__init__(flow, ctx.options)
        self._chunks: asyncio.Queue[bytes | None] = asyncio.Queue()

    async def handle_hook(self, hook: commands.StartHook) -> None:
        await super().handle_hook(hook)
        if isinstance(hook, HttpResponseHeadersHook) and self.flow.response:
            self.flow.response.stream = is_event_stream(self.flow.response) and self._collect
        elif isinstance(hook, HttpResponseHook | HttpErrorHook):
            self._chunks.put_nowait(None)

    async def read_into(self, response: Response, ping: bytes = b"") -> AsyncGenerator[bytes]:
        """Send the request, and give its response to a reader. Raises `RoundFailed`.

        Yields what a streaming client is to get, and at least once a second, so that the caller can see it leave.
        """
        replay = asyncio.ensure_future(self.replay())
        decoder = None
        ticks = 0
        try:
            while True:
                try:
                    chunk = await asyncio.wait_for(self._chunks.get(), TICK_S)
                except TimeoutError:
                    ticks += 1
                    yield b"" if ticks % TICKS_PER_PING else ping
                    continue
                if chunk is None:
                    break
                assert self.flow.response
                decoder = decoder or codings.Decoder(codings.coding_of(self.flow.response))
                data = decoder.feed(chunk)
                if data or not chunk:
                    yield response.take_chunk(data)
            self._conclude(response)
        except Unreadable as reason:
            raise RoundFailed(f"The provider's response could not be read: {reason}.") from None
        finally:
            replay.cancel()
            for transport in self.transports.values():
                if transport.handler:
                    transport.handler.cancel()

    def _collect(self, chunk: bytes) -> list[bytes]:
        self._chunks.put_nowait(chunk)
        return [chunk]  # A replay has no client, but mitmweb shows its response.

    def _conclude(self, response: Response) -> None:
        upstream = self.flow.response
        if upstream is None:
            raise RoundFailed("The provider could not be reached.")
        if upstream.stream or self.flow.error:
            return  # The reader knows whether the response is whole.
        body = codings.decoded(upstream)
        if isinstance(body, Unreadable):
            raise body
        if upstream.status_code != 200:
            raise RoundFailed(f"The provider answered with status {upstream.status_code}.", upstream.status_code, body)
        response.take_document(body)
