"""Promise 5 at a gateway: a request needs TLS and a token, and goes on, without that token, to a named provider."""

import asyncio
import logging
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from mitmproxy import connection, ctx, http
from mitmproxy.net.http import url
from mitmproxy.utils import asyncio_utils

from headroom_core.read.client import identify
from headroom_mitm.hooks.http_flows import request_headers
from headroom_mitm.hooks.service import USER
from headroom_mitm.team import tokens
from headroom_mitm.team.providers import Destination, destination_of
from headroom_mitm.team.tokens import Roster
from headroom_mitm.team.way_back import ASKED

logger = logging.getLogger(__name__)

RELOAD_S = 1.0
ERROR_TYPES = {401: "authentication_error", 404: "not_found_error", 500: "api_error", 503: "api_error"}


class _Visit(NamedTuple):
    """A request or a socket that has been let in. It is forgotten at the first reload after its end."""

    flow: http.HTTPFlow
    token: str
    is_login: bool


class _TurnedAway(Exception):
    """Its arguments are the status and the message for the client."""


class Entrance:
    """The addon that lets requests in, and cuts off those whose token has been revoked since."""

    name = "headroom-entrance"

    def __init__(self, roster: Roster, providers: Mapping[str, Destination]) -> None:
        self._roster = roster
        self._providers = providers
        self._visits: dict[str, _Visit] = {}

    def covers(self, flow: http.HTTPFlow) -> bool:
        """Whether a flow may be edited and recorded. A login never is."""
        return flow.id in self._visits and not self._visits[flow.id].is_login

    def open_flows(self) -> list[http.HTTPFlow]:
        """The requests that are in flight, and the sockets that are open."""
        return [visit.flow for visit in self._visits.values() if _is_open(visit.flow)]

    def running(self) -> None:
        self._watch = asyncio_utils.create_task(self._watch_tokens(), name="headroom tokens", keep_ref=False)

    def done(self) -> None:
        self._watch.cancel()

    async def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.is_replay or flow.response:
            return
        # If a hook raises, mitmproxy lets the request through. So the answer is no until it is yes.
        flow.response = _error(500, "The gateway failed.")
        try:
            await self._admit(flow)
            flow.response = None
        except _TurnedAway as refusal:
            logger.info("A request was turned away with %s: %s", *refusal.args)
            flow.response = _error(*refusal.args)
        if flow.response and flow.request.stream:  # It is too large to wait for.
            flow.kill()

    async def websocket_message(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket
        message = flow.websocket.messages[-1]
        if message.from_client and not await self._is_still_welcome(self._visits.get(flow.id)):
            message.drop()
            hang_up(flow.client_conn)

    async def _admit(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        token = request.headers.pop(tokens.HEADER, "").strip()
        if not flow.client_conn.tls_established:
            raise _TurnedAway(400, "Use https://. A token that was sent without it should be revoked.")
        if not self._roster.is_loaded:
            raise _TurnedAway(503, "The gateway has not yet reached its store.")
        if not await asyncio.to_thread(self._roster.admits, token):
            raise _TurnedAway(401, f"The header {tokens.HEADER} is missing, or its token is wrong or revoked.")
        if tokens.secret_in(token).encode() in request.data.path + bytes(request.headers):
            raise _TurnedAway(400, f"The token belongs in {tokens.HEADER} only. The API key is the provider's own.")
        destination = destination_of(request.path, self._providers)
        if not destination:
            raise _TurnedAway(404, f"The path should start with one of: /{'/, /'.join(self._providers)}/.")
        address = request.host_header or url.hostport("https", *flow.client_conn.sockname[:2])
        flow.metadata[ASKED] = f"https://{address}", request.path
        _send_to(request, destination)
        flow.metadata[USER] = tokens.name_in(token)
        self._visits[flow.id] = _Visit(flow, token, identify(request_headers(request)).login)

    async def _is_still_welcome(self, visit: _Visit | None) -> bool:
        return visit is not None and await asyncio.to_thread(self._roster.admits, visit.token)

    async def _watch_tokens(self) -> None:
        while True:
            await asyncio.to_thread(self._roster.reload)
            self._visits = {key: visit for key, visit in self._visits.items() if _is_open(visit.flow)}
            for visit in list(self._visits.values()):
                # A token that was issued during the reload is not remembered, and yet is valid.
                if not self._roster.remembers(visit.token) and not await self._is_still_welcome(visit):
                    hang_up(visit.flow.client_conn)
            await asyncio.sleep(RELOAD_S)


def hang_up(client: connection.Client) -> None:
    """Close a client's connection. `flow.kill` would wait for the flow's next hook, which a stream does not have."""
    handler = ctx.master.addons.get("proxyserver").connections.get(client.id)
    if handler and client in handler.transports:
        handler.close_connection(client)


def _is_open(flow: http.HTTPFlow) -> bool:
    return flow.live and flow.client_conn.connected


def _send_to(request: http.Request, destination: Destination) -> None:
    request.scheme = destination.scheme
    request.host = destination.host
    request.port = destination.port
    request.path = destination.path
    request.authority = ""
    request.host_header = url.hostport(destination.scheme, destination.host, destination.port)


def _error(status: int, message: str) -> http.Response:
    """An error in a form that the clients of both Anthropic and OpenAI show."""
    error = {"type": ERROR_TYPES.get(status, "invalid_request_error"), "message": f"Headroom: {message}"}
    body = msgspec.json.encode({"type": "error", "error": error})
    return http.Response.make(status, body, {"content-type": "application/json"})
