"""Under `proxyauth`, each name is a user."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from weakref import WeakKeyDictionary

from mitmproxy import ctx, http

from headroom_core.conversation import pauses
from headroom_core.conversation.inheritance import Inheritance, with_own_session
from headroom_core.store import users
from headroom_core.store.base import Store, StoreError
from headroom_core.wire import frames, route_of
from headroom_core.wire.shape import Wire
from headroom_core.wire.spans import Unreadable
from headroom_mitm.hooks import codings
from headroom_mitm.hooks.control import Password
from headroom_mitm.hooks.http_flows import Covers, request_headers, wire_of
from headroom_mitm.hooks.listener import has_password
from headroom_mitm.hooks.service import HEIR, USER, Service, user_of


class ProxyUsers:
    """The addon that says whose each flow is. It comes before those that edit one."""

    name = "headroom-proxy-users"

    def __init__(self, service: Service, covers: Covers) -> None:
        self._service = service
        self._covers = covers
        self._enrolled: set[str] = set()
        self._inheritance: Inheritance | None = None
        self._maybe_inherited: WeakKeyDictionary[http.HTTPFlow, tuple[Wire, Mapping[str, str]]] = WeakKeyDictionary()

    async def requestheaders(self, flow: http.HTTPFlow) -> None:
        name = _name_of(flow)
        if not name or not self._service.engine or not (wire := wire_of(flow, self._covers)):
            return
        flow.metadata[USER] = name
        if name not in self._enrolled:
            await self._service.run(self._enrol, self._service.engine.store.store, name)
        if self._inheritance and self._inheritance.conversations:
            self._maybe_inherited[flow] = wire, with_own_session(request_headers(flow.request), name)

    async def request(self, flow: http.HTTPFlow) -> None:
        if flow.request.method == "POST":
            await self._hand_back(flow, partial(codings.decoded, flow.request))

    async def websocket_message(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket
        message = flow.websocket.messages[-1]
        if message.from_client and frames.is_request(message.content):
            await self._hand_back(flow, lambda: message.content)

    def _enrol(self, store: Store, name: str) -> None:
        with suppress(StoreError):  # The next request tries again.
            self._inheritance = self._inheritance or Inheritance(store)
            if users.enrol(store, name):
                pauses.join(store, name)
            self._enrolled.add(name)

    async def _hand_back(self, flow: http.HTTPFlow, body: Callable[[], bytes | Unreadable]) -> None:
        """Make a flow the single user's while it continues a conversation that its user has inherited.

        A socket is judged anew at each request, which may continue any conversation.
        """
        if flow not in self._maybe_inherited:
            return
        name = flow.metadata.get(HEIR) or user_of(flow)
        if await self._service.run(self._is_inherited, flow, name, body):
            flow.metadata |= {USER: users.SINGLE_USER, HEIR: name}
        else:
            flow.metadata |= {USER: name, HEIR: ""}

    def _is_inherited(self, flow: http.HTTPFlow, name: str, read_body: Callable[[], bytes | Unreadable]) -> bool:
        assert self._service.engine and self._inheritance
        wire, headers = self._maybe_inherited[flow]
        body = read_body()
        if isinstance(body, Unreadable):
            return False
        conversation = self._service.engine.conversation_of(wire, route_of(flow.request.path), headers, body)
        with suppress(StoreError):
            return self._inheritance.claim(conversation, name)
        return False


def _name_of(flow: http.HTTPFlow) -> str:
    """The name that a client has proved to be its own. A background proxy's names only tell its runs apart."""
    if not has_password() or ctx.master.addons.get(Password.name):
        return ""
    name, _ = flow.metadata.get("proxyauth") or ("", "")
    return str(name)
