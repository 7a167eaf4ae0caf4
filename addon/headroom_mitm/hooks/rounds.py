"""Carrying hidden rounds to the provider: by the client's own route and headers, through mitmproxy's replay."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from mitmproxy import ctx, http
from mitmproxy.addons.clientplayback import ReplayHandler
from mitmproxy.proxy import commands
from mitmproxy.proxy.layers.http import HttpErrorHook, HttpResponseHeadersHook, HttpResponseHook

from headroom_core.tools.hidden_rounds import JoinedResponse, RoundFailed
from headroom_core.wire.spans import Unreadable
from headroom_mitm.hooks import codings
from headroom_mitm.hooks.service import Service

TICK_S = 1.0
TICKS_PER_PING = 5


def is_event_stream(response: http.Response) -> bool:
    """The ChatGPT back end names no content type for its streams."""
    return response.status_code == 200 and "event-stream" in response.headers.get("content-type", "event-stream")


async def play(service: Service, flow: http.HTTPFlow, response: JoinedResponse) -> AsyncGenerator[bytes]:
    """Go on until the turn is the client's. Raises `RoundFailed`.

    Yields what a streaming client is to get, and at least once a second, so that the caller can see it leave.
    """
    while (body := await service.run(response.advance)) is not None:
        async with aclosing(_Round(flow, body).read_into(response)) as pieces:
            async for piece in pieces:
                yield piece


class _Round(ReplayHandler):
    def __init__(self, original: http.HTTPFlow, body: bytes) -> None:
        flow = http.HTTPFlow(original.client_conn.copy(), original.server_conn.copy())
        flow.request, flow.is_replay, flow.comment = original.request.copy(), "request", "Headroom: hidden round"
        flow.request.content = body
        for name in ("idempotency-key", "proxy-authorization"):  # They belong to the client's own request.
            flow.request.headers.pop(name, None)
        super().__init__(flow, ctx.options)
        self._chunks: asyncio.Queue[bytes | None] = asyncio.Queue()

    async def handle_hook(self, hook: commands.StartHook) -> None:
        await super().handle_hook(hook)
        if isinstance(hook, HttpResponseHeadersHook) and self.flow.response:
            self.flow.response.stream = is_event_stream(self.flow.response) and self._collect
        elif isinstance(hook, HttpResponseHook | HttpErrorHook):
            self._chunks.put_nowait(None)

    async def read_into(self, response: JoinedResponse) -> AsyncGenerator[bytes]:
        replay, decoder, ticks = asyncio.ensure_future(self.replay()), None, 0
        try:
            while True:
                try:
                    chunk = await asyncio.wait_for(self._chunks.get(), TICK_S)
                except TimeoutError:
                    ticks += 1
                    yield b"" if ticks % TICKS_PER_PING else response.ping
                    continue
                if chunk is None:
                    break
                assert self.flow.response
                decoder = decoder or codings.Decoder(codings.coding_of(self.flow.response))
                if (data := decoder.feed(chunk)) or not chunk:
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

    def _conclude(self, response: JoinedResponse) -> None:
        upstream = self.flow.response
        if upstream is None:
            raise RoundFailed("The provider could not be reached.")
        if upstream.stream or self.flow.error:
            return  # The next `advance` judges whether the response is whole.
        if isinstance(body := codings.decoded(upstream), Unreadable):
            raise body
        if upstream.status_code != 200:
            raise RoundFailed(f"The provider answered with status {upstream.status_code}.", upstream.status_code, body)
        response.take_document(body)
