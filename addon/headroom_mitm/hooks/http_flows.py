"""The hooks for HTTP requests to a provider."""

from collections.abc import Callable, Mapping

from mitmproxy import http
from mitmproxy.net import encoding

from headroom_core.engine import Engine
from headroom_core.exchange import Exchange
from headroom_core.read.client import OWN_HEADERS
from headroom_core.settings import Settings
from headroom_core.wire import route_of, wire_for
from headroom_core.wire.shape import Wire
from headroom_mitm.hooks import codings
from headroom_mitm.hooks.relay import Relay
from headroom_mitm.hooks.service import Service

type Covers = Callable[[str, int], bool]


def wire_of(flow: http.HTTPFlow, covers: Covers) -> Wire | None:
    """A replayed flow, be it a hidden round or the user's own, already carries its edits."""
    request = flow.request
    ours = not flow.is_replay and (covers(request.host, request.port) or covers(request.pretty_host, request.port))
    return wire_for(route_of(request.path)) if ours else None


def headers_of(request: http.Request) -> dict[str, str]:
    """In lower case, with repeated lines joined."""
    joined: dict[str, str] = {}
    for name, value in request.headers.fields:
        key, text = name.decode("latin-1").lower(), value.decode(errors="replace")
        joined[key] = f"{joined[key]},{text}" if key in joined else text
    return joined


class HttpFlows:
    name = "headroom-http"

    def __init__(self, service: Service, covers: Covers) -> None:
        self._service, self._covers = service, covers
        self._arriving: dict[str, tuple[Wire, Mapping[str, str]]] = {}
        self._relays: dict[str, Relay] = {}

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.response or "upgrade" in flow.request.headers:
            return
        if flow.request.method == "POST" and (wire := wire_of(flow, self._covers)):
            self._arriving[flow.id] = wire, headers_of(flow.request)
        elif not flow.is_replay:
            flow.request.stream = True
        for name in OWN_HEADERS:
            flow.request.headers.pop(name, None)

    async def request(self, flow: http.HTTPFlow) -> None:
        arriving, engine = self._arriving.pop(flow.id, None), self._service.engine
        if arriving and engine and not flow.response:
            settings = self._service.configuration.settings_for(flow)
            exchange = await self._service.run(_prepare, engine, settings, flow.request, *arriving)
            self._relays[flow.id] = Relay(self._service, flow, exchange)
            flow.comment = exchange.manifest.summary()

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        if relay := self._relays.get(flow.id):
            relay.begin(flow.response)
        elif flow.response.status_code != 101 and flow.response.raw_content is None:
            flow.response.stream = True

    async def response(self, flow: http.HTTPFlow) -> None:
        self._arriving.pop(flow.id, None)
        if relay := self._relays.pop(flow.id, None):
            await relay.end()

    async def error(self, flow: http.HTTPFlow) -> None:
        await self.response(flow)


def _prepare(
    engine: Engine, settings: Settings, request: http.Request, wire: Wire, headers: Mapping[str, str]
) -> Exchange:
    body = codings.decoded(request)
    exchange = engine.prepare(wire, route_of(request.path), headers, body, settings)
    request.headers.update(exchange.headers)
    if exchange.plan and exchange.body is not body:
        request.raw_content = encoding.encode(exchange.body, codings.coding_of(request))
        if "transfer-encoding" not in request.headers:
            request.headers["content-length"] = str(len(request.raw_content))
    return exchange
