"""The way on from here, chosen for each connection: direct, or through the proxy that the client would have used.

mitmproxy has one upstream proxy and one set of roots for all clients, so this sets its layers' own fields.
"""

import functools
import logging
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache
from mitmproxy import connection, ctx, http, tls
from mitmproxy.net import server_spec
from mitmproxy.proxy import layer, layers
from mitmproxy.proxy.layers.http import HTTPMode
from mitmproxy.proxy.mode_specs import RegularMode
from OpenSSL import SSL

from headroom_mitm import hosts
from headroom_mitm.standby.control import OWN_HOST
from headroom_mitm.standby.networks import Network, NoRoute, Upstream
from headroom_mitm.standby.routes import Router, outside_address
from headroom_mitm.trust import variables

logger = logging.getLogger(__name__)

CLIENTS_REMEMBERED = 16_384
FAULT_SHOWN_S = 60


class Caller(NamedTuple):
    """How the process behind a connection would have reached the network without us."""

    own: Network
    earlier: Network = Network()
    """As for `Router.choose`."""
    roots: str = ""
    """The bundle against which providers are checked, if not the proxy's."""
    decrypted: re.Pattern[str] | None = None
    """The hosts for which it trusts our CA, if those are fewer than the proxy's."""
    has_sandbox: bool = False


class Routing:
    """The addon that routes the connections of mitmproxy's regular mode. It comes after those that check a password."""

    name = "headroom-routing"

    def __init__(self, caller_of: Callable[[http.HTTPFlow], Awaitable[Caller]]) -> None:
        self._fault = ""
        self._fault_at = 0.0
        self._caller_of = caller_of
        self._router = Router()
        self._entrances: dict[str, layers.HttpLayer] = {}
        """The layer that reads a client's requests, until the client has opened a tunnel."""
        self._untouched: set[str] = set()
        # A request of our own has a copy of its client's connection, and can come after that has closed.
        self._callers: LRUCache[object, Caller] = LRUCache(CLIENTS_REMEMBERED)
        self._upstreams: LRUCache[object, Upstream] = LRUCache(CLIENTS_REMEMBERED)

    @classmethod
    def fixed(cls, environment: Mapping[str, str]) -> "Routing":
        """The routing for clients that all have these variables. Raises `BadOption` for a proxy that we cannot use."""
        variables.check_proxy(environment, None)

        async def caller_of(flow: http.HTTPFlow) -> Caller:
            return Caller(variables.network(environment, None))

        return cls(caller_of)

    @property
    def fault(self) -> str:
        """Why the latest connection had no way on, if that was a moment ago."""
        return self._fault if time.monotonic() - self._fault_at < FAULT_SHOWN_S else ""

    def next_layer(self, data: layer.NextLayer) -> None:
        client = data.context.client
        if client.id in self._untouched:
            data.layer = layers.TCPLayer(data.context, ignore=True)
        elif isinstance(client.proxy_mode, RegularMode) and not data.context.server.address:
            self._entrances[client.id] = next(
                each for each in data.context.layers if isinstance(each, layers.HttpLayer)
            )

    def client_disconnected(self, client: connection.Client) -> None:
        self._entrances.pop(client.id, None)
        self._untouched.discard(client.id)

    async def http_connect(self, flow: http.HTTPFlow) -> None:
        if not self._is_to_route(flow):
            return
        request = flow.request
        address = f"{request.host}:{request.port}"
        try:
            caller, upstream = await self._choose(flow, "https")
            is_provider = bool(caller.decrypted.match(address)) if caller.decrypted else True
            # Claude Code sends that header with its own connections, and not with those of its sandbox.
            is_sandboxed = caller.has_sandbox and "proxy-connection" not in request.headers
            if is_sandboxed and not is_provider and not upstream:
                request.host = await outside_address(request.host, request.port)
        except NoRoute as error:
            _refuse(flow, error)
            return
        if is_sandboxed or not is_provider:
            self._untouched.add(flow.client_conn.id)
        flow.server_conn.via = _via(upstream)
        del self._entrances[flow.client_conn.id]

    async def requestheaders(self, flow: http.HTTPFlow) -> None:
        """A request that came without a tunnel."""
        request = flow.request
        if not self._is_to_route(flow) or request.host == OWN_HOST:
            return
        try:
            _, upstream = await self._choose(flow, request.scheme)
        except NoRoute as error:
            _refuse(flow, error)
            return
        flow.server_conn = connection.Server(address=(request.host, request.port), via=_via(upstream))
        # Only a proxy is sent the whole URL.
        request.authority = ""
        if upstream and request.scheme == "http":
            request.authority = request.url.split("/")[2]
            _authorize(request, upstream)

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        if upstream := self._upstreams.get(_key(flow.client_conn)):
            _authorize(flow.request, upstream)

    def tls_start_server(self, data: tls.TlsData) -> None:
        caller = self._callers.get(_key(data.context.client))
        default = ctx.options.ssl_verify_upstream_trusted_ca or ""
        # A bundle from elsewhere is the user's own choice, and holds for all.
        is_ours = caller and caller.roots and Path(default).parents[1:2] == Path(caller.roots).parents[1:2]
        if caller and is_ours and caller.roots != default and data.ssl_conn:
            data.ssl_conn.set_context(_trusting(caller.roots, Path(caller.roots).stat().st_mtime_ns))

    def _is_to_route(self, flow: http.HTTPFlow) -> bool:
        return not flow.response and flow.client_conn.id in self._entrances

    async def _choose(self, flow: http.HTTPFlow, scheme: str) -> tuple[Caller, Upstream | None]:
        client = flow.client_conn
        if _key(client) not in self._callers:
            self._callers[_key(client)] = await self._caller_of(flow)
        caller = self._callers[_key(client)]
        upstream = None
        try:
            if hosts.loopback_port(getattr(caller.own, scheme)) != client.sockname[1]:  # That would be this proxy.
                upstream = await self._router.choose(
                    caller.own, caller.earlier, scheme, flow.request.host, flow.request.port
                )
        except NoRoute as error:
            if str(error) != self.fault:
                logger.warning("%s", error)
            self._fault = str(error)
            self._fault_at = time.monotonic()
            raise
        self._fault = ""
        entrance = self._entrances[client.id]
        entrance.mode = HTTPMode.upstream if upstream else HTTPMode.regular
        for stream in entrance.streams.values():  # Each has its own copy.
            stream.mode = entrance.mode
        if upstream:
            self._upstreams[_key(client)] = upstream
        return caller, upstream


def _key(client: connection.Client) -> object:
    return client.peername, client.timestamp_start


def _via(upstream: Upstream | None) -> server_spec.ServerSpec | None:
    if not upstream:
        return None
    return "https" if upstream.scheme == "https" else "http", (upstream.host, upstream.port)


def _authorize(request: http.Request, upstream: Upstream) -> None:
    if upstream.authorization:
        request.headers["Proxy-Authorization"] = upstream.authorization


def _refuse(flow: http.HTTPFlow, error: NoRoute) -> None:
    """A client shows only the status line of a refused tunnel, so that says why."""
    flow.response = http.Response.make(502, str(error))
    flow.response.reason = re.sub(r"[^ -~]", "?", f"Headroom: {error}")


@functools.lru_cache(maxsize=8)
def _trusting(roots: str, changed_at: int) -> SSL.Context:
    context = SSL.Context(SSL.TLS_CLIENT_METHOD)
    context.load_verify_locations(roots)
    return context
