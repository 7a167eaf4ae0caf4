"""The hooks for WebSockets to a provider, on which each request and each event is one frame."""

import sys
from collections import defaultdict, deque
from dataclasses import dataclass, field

from mitmproxy import http
from mitmproxy.proxy.layers.websocket import Fragmentizer
from mitmproxy.websocket import WebSocketMessage

from headroom_core.exchange import Exchange
from headroom_core.read.client import OWN_HEADERS
from headroom_core.wire import frames, route_of
from headroom_core.wire.shape import Wire
from headroom_core.wire.spans import loads
from headroom_mitm.hooks.http_flows import Covers, headers_of, wire_of
from headroom_mitm.hooks.service import Service

KEPT_FRAMES = 100


@dataclass
class _Lane:
    waiting: deque[Exchange] = field(default_factory=deque)
    started: bool = False
    """The first of them is being answered."""


@dataclass
class _Socket:
    wire: Wire
    headers: dict[str, str]
    lanes: defaultdict[str, _Lane] = field(default_factory=lambda: defaultdict(_Lane))


class Sockets:
    name = "headroom-sockets"

    def __init__(self, service: Service, covers: Covers) -> None:
        self._service, self._covers = service, covers
        self._sockets: dict[str, _Socket] = {}
        # mitmproxy would cut an edited frame every 4,000 bytes, and corrupt any character that lies on a cut.
        Fragmentizer.FRAGMENT_SIZE = sys.maxsize

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if "upgrade" in flow.request.headers:
            if wire := wire_of(flow, self._covers):
                self._sockets[flow.id] = _Socket(wire, headers_of(flow.request))
            for name in OWN_HEADERS:
                flow.request.headers.pop(name, None)

    def response(self, flow: http.HTTPFlow) -> None:
        if not flow.websocket:
            self._sockets.pop(flow.id, None)

    def error(self, flow: http.HTTPFlow) -> None:
        self._sockets.pop(flow.id, None)

    async def websocket_message(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket
        message = flow.websocket.messages[-1]
        self._trim(flow.websocket.messages)
        if (socket := self._sockets.get(flow.id)) and message.is_text:
            await (self._send if message.from_client else self._receive)(flow, socket, message)

    async def websocket_end(self, flow: http.HTTPFlow) -> None:
        socket = self._sockets.pop(flow.id, None)
        for lane in socket.lanes.values() if socket else ():
            while lane.waiting:
                await self._finish(flow, lane, 200 if lane.started else 0)

    async def _send(self, flow: http.HTTPFlow, socket: _Socket, message: WebSocketMessage) -> None:
        if (engine := self._service.engine) and frames.is_request(message.content):
            route = route_of(flow.request.path)
            settings = self._service.configuration.settings_for(flow)
            exchange = await self._service.run(
                engine.prepare, socket.wire, route, socket.headers, message.content, settings
            )
            socket.lanes[frames.lane_of_request(message.content)].waiting.append(exchange)
            message.content = exchange.body

    async def _receive(self, flow: http.HTTPFlow, socket: _Socket, message: WebSocketMessage) -> None:
        event = loads(message.content)
        if not isinstance(event, dict) or not (lane := socket.lanes.get(frames.lane_of(event))):
            return
        if frames.starts(event) and lane.started:  # The response before it was broken off.
            await self._finish(flow, lane, 200)
        if not lane.waiting:
            return
        lane.started |= frames.starts(event)
        if reader := lane.waiting[0].response:
            reader.take_event(event)
        if (status := frames.final_status(event, lane.started)) is not None:
            await self._finish(flow, lane, status, message.content)

    async def _finish(self, flow: http.HTTPFlow, lane: _Lane, status: int, error: bytes = b"") -> None:
        lane.started = False
        await self._service.finish(flow, lane.waiting.popleft(), status, error)

    @staticmethod
    def _trim(messages: list[WebSocketMessage]) -> None:
        """mitmproxy keeps every frame of a socket. Requests outlast the many small events between them."""
        if len(messages) > 2 * KEPT_FRAMES:
            requests = [each for each in messages[:-KEPT_FRAMES] if each.from_client]
            messages[:-KEPT_FRAMES] = requests[-KEPT_FRAMES // 4 :]
