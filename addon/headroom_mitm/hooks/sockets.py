"""The hooks for WebSockets to a provider, on which each request and each event is one frame."""

import sys
from collections import defaultdict, deque
from dataclasses import dataclass, field

from mitmproxy import ctx, http
from mitmproxy.proxy.layers.websocket import Fragmentizer
from mitmproxy.websocket import WebSocketMessage

from headroom_core.exchange import Ending, Exchange
from headroom_core.read.client import OWN_HEADERS
from headroom_core.wire import frames, route_of
from headroom_core.wire.shape import Wire
from headroom_core.wire.spans import loads
from headroom_mitm.hooks.http_flows import Covers, for_engine, request_headers, wire_of
from headroom_mitm.hooks.service import Service

KEPT_FRAMES = 100


@dataclass
class _Lane:
    """The requests that the provider answers in order."""

    waiting: deque[Exchange] = field(default_factory=deque)
    started: bool = False
    """The first of them is being answered."""


@dataclass
class _Socket:
    wire: Wire
    headers: dict[str, str]
    lanes: defaultdict[str, _Lane] = field(default_factory=lambda: defaultdict(_Lane))


class Sockets:
    """The addon that takes each request frame through the engine, and reads the events that answer it."""

    name = "headroom-sockets"

    def __init__(self, service: Service, covers: Covers) -> None:
        self._service = service
        self._covers = covers
        self._sockets: dict[str, _Socket] = {}
        # mitmproxy would cut an edited frame every 4,000 bytes, and corrupt any character that lies on a cut.
        Fragmentizer.FRAGMENT_SIZE = sys.maxsize

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if "upgrade" not in flow.request.headers:
            return
        if wire := wire_of(flow, self._covers):
            self._sockets[flow.id] = _Socket(wire, request_headers(flow.request))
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
        _forget_old_frames(flow.websocket.messages)
        socket = self._sockets.get(flow.id)
        if not socket or not message.is_text or message.injected or message.dropped:
            return
        if message.from_client:
            await self._send(flow, socket, message)
        else:
            await self._receive(flow, socket, message)

    async def websocket_end(self, flow: http.HTTPFlow) -> None:
        socket = self._sockets.pop(flow.id, None)
        if not socket:
            return
        for lane in socket.lanes.values():
            while lane.waiting:
                await self._finish(flow, lane, Ending(200 if lane.started else 0))

    async def _send(self, flow: http.HTTPFlow, socket: _Socket, message: WebSocketMessage) -> None:
        service = self._service
        if not service.engine or not frames.is_request(message.content):
            return
        route = route_of(flow.request.path)
        settings = service.configuration.settings_for(flow)
        lane = frames.lane_of_request(message.content)
        engine = service.engine_for(flow)
        headers = for_engine(flow, socket.headers)
        exchange = await service.run(engine.prepare, socket.wire, route, headers, message.content, settings)
        if ending := exchange.instead:
            message.drop()
            await service.finish(flow, exchange, ending)
            ctx.master.commands.call("inject.websocket", flow, True, frames.in_lane(ending.error, lane), True)
            return
        socket.lanes[lane].waiting.append(exchange)
        message.content = exchange.body
        service.announce(flow, exchange)

    async def _receive(self, flow: http.HTTPFlow, socket: _Socket, message: WebSocketMessage) -> None:
        event = loads(message.content)
        if not isinstance(event, dict) or not (lane := socket.lanes.get(frames.lane_of(event))):
            return
        if frames.starts(event) and lane.started:  # The response before it was broken off.
            await self._finish(flow, lane, Ending(200))
        if not lane.waiting:
            return
        lane.started |= frames.starts(event)
        if reader := lane.waiting[0].response:
            reader.take_event(event)
        status = frames.final_status(event, lane.started)
        if status is not None:
            await self._finish(flow, lane, Ending(status, error=message.content))

    async def _finish(self, flow: http.HTTPFlow, lane: _Lane, ending: Ending) -> None:
        lane.started = False
        await self._service.finish(flow, lane.waiting.popleft(), ending)


def _forget_old_frames(messages: list[WebSocketMessage]) -> None:
    """mitmproxy keeps every frame of a socket. Requests outlast the many small events between them."""
    if len(messages) > 2 * KEPT_FRAMES:
        requests = [each for each in messages[:-KEPT_FRAMES] if each.from_client]
        messages[:-KEPT_FRAMES] = requests[-KEPT_FRAMES // 4 :]
