"""The hooks for HTTP requests to a provider."""

from collections.abc import Callable, Mapping

from mitmproxy import http
from mitmproxy.net import encoding
from mitmproxy.net.http import url

from headroom_core.conversation.inheritance import with_own_session
from headroom_core.engine import Engine
from headroom_core.exchange import Exchange
from headroom_core.read.client import OWN_HEADERS
from headroom_core.settings import Settings
from headroom_core.wire import route_of, wire_for
from headroom_core.wire.shape import Wire
from headroom_core.wire.spans import Unreadable
from headroom_mitm.hooks import codings
from headroom_mitm.hooks.relay import Relay, headers_of
from headroom_mitm.hooks.service import HEIR, Service

type Covers = Callable[[http.HTTPFlow], bool]
"""Says whether a flow is one that may be edited."""


def wire_of(flow: http.HTTPFlow, covers: Covers) -> Wire | None:
    """The shape of a flow's requests, if we edit them. A replayed flow already carries its edits."""
    if flow.is_replay or not covers(flow):
        return None
    return wire_for(route_of(flow.request.path))


def request_headers(request: http.Request) -> dict[str, str]:
    """A request's headers as the engine takes them. HTTP/2 has no `host`, and a client's may not say where it goes."""
    return headers_of(request) | {"host": url.hostport(request.scheme, request.host, request.port)}


def for_engine(flow: http.HTTPFlow, headers: Mapping[str, str]) -> Mapping[str, str]:
    """Those headers, now that it is known whose the request is. The provider gets the client's own."""
    heir = flow.metadata.get(HEIR)
    return with_own_session(headers, heir) if heir else headers


class HttpFlows:
    """The addon that takes each HTTP request through the engine, and gives its response to a `Relay`."""

    name = "headroom-http"

    def __init__(self, service: Service, covers: Covers) -> None:
        self._service = service
        self._covers = covers
        self._arriving: dict[str, tuple[Wire, Mapping[str, str]]] = {}
        self._relays: dict[str, Relay] = {}

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.response or "upgrade" in flow.request.headers:
            return
        if flow.request.method == "POST" and (wire := wire_of(flow, self._covers)):
            self._arriving[flow.id] = wire, request_headers(flow.request)
        elif not flow.is_replay:
            flow.request.stream = True
        for name in OWN_HEADERS:
            flow.request.headers.pop(name, None)

    async def request(self, flow: http.HTTPFlow) -> None:
        service = self._service
        arriving = self._arriving.pop(flow.id, None)
        if not arriving or not service.engine or flow.response:
            return
        settings = service.configuration.settings_for(flow)
        wire, headers = arriving
        engine = service.engine_for(flow)
        exchange = await service.run(_prepare, engine, settings, flow.request, wire, for_engine(flow, headers))
        if ending := exchange.instead:
            flow.response = http.Response.make(ending.status, ending.error, {"content-type": "application/json"})
            await service.finish(flow, exchange, ending)
            return
        self._relays[flow.id] = Relay(service, flow, exchange)
        service.announce(flow, exchange)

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
    """Take a request through the engine, and give it the body and the headers that come out."""
    body = codings.decoded(request)
    exchange = engine.prepare(wire, route_of(request.path), headers, body, settings)
    request.headers.update(exchange.headers)
    if exchange.body is not body and not isinstance(body, Unreadable):
        request.raw_content = encoding.encode(exchange.body, codings.coding_of(request))
        if "transfer-encoding" not in request.headers:
            request.headers["content-length"] = str(len(request.raw_content))
    return exchange
