"""Lets a streamed response wait, which mitmproxy's `stream` callable cannot.

This and `own_requests` are all that use mitmproxy's internal layer API, and the reason why its version is pinned.
"""

from collections.abc import AsyncGenerator, Awaitable
from dataclasses import dataclass
from typing import Any

from mitmproxy.proxy import commands, events
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers import http


class WaitingSource:
    """A `stream` callable that may leave a `sequel`: bytes for the client that are not there yet."""

    sequel: AsyncGenerator[bytes] | None = None

    def __call__(self, chunk: bytes) -> list[bytes]:
        raise NotImplementedError


@dataclass
class Wait:
    """Something for a layer to wait for, and then its result."""

    awaitable: Awaitable[Any]
    result: Any = None


@dataclass
class HeadroomWaitHook(commands.StartHook):
    wait: Wait


class WaitingStream(http.HttpStream):
    """mitmproxy's layer for one request, which also sends the sequel of a `WaitingSource`."""

    def state_stream_response_body(self, event: events.Event) -> CommandGenerator[None]:
        yield from super().state_stream_response_body(event)
        yield from self._send_sequel()

    def send_response(self, already_streamed: bool = False) -> CommandGenerator[None]:
        if (yield from self._send_sequel()):
            yield from super().send_response(already_streamed)

    def _send_sequel(self) -> CommandGenerator[bool]:
        """Send what is still to come. Returns False if the client has left."""
        source = self.flow.response and self.flow.response.stream
        if not isinstance(source, WaitingSource) or not (sequel := source.sequel):
            return True
        source.sequel = None
        while True:
            wait = Wait(anext(sequel, None))
            yield HeadroomWaitHook(wait)
            if wait.result is None:
                return True
            if any(isinstance(event, http.RequestProtocolError) for event in self._paused_event_queue):
                yield HeadroomWaitHook(Wait(sequel.aclose()))
                return False
            if wait.result:  # An empty chunk would end an HTTP/1.1 response.
                self._keep(wait.result)
                yield http.SendHttp(http.ResponseData(self.stream_id, wait.result), self.context.client)

    def _keep(self, chunk: bytes) -> None:
        """Keep a chunk for mitmweb and saved flows. The buffer becomes the content once the provider has ended."""
        if (response := self.flow.response) and response.raw_content is not None:
            response.raw_content += chunk
        elif self.context.options.store_streamed_bodies:
            self.response_body_buf += chunk


class Streams:
    """The addon that installs `WaitingStream`, and does its waiting."""

    name = "headroom-streams"

    def __init__(self) -> None:
        http.HttpStream = WaitingStream  # type: ignore[misc]

    async def headroom_wait(self, wait: Wait) -> None:
        wait.result = await wait.awaitable
