"""Who may use a background proxy, and the requests with which the `headroom` command talks to it."""

import secrets
from collections.abc import Awaitable, Callable, Mapping

import msgspec
from mitmproxy import ctx, http

from headroom_mitm.standby.control import OWN_HOST

type Handler = Callable[[http.HTTPFlow], Awaitable[object]]


class Password:
    """The addon that admits only those who know the password, which is in a file that only the user can read.

    Any user name goes with it. That is how a client says which `headroom run` started it.
    """

    name = "headroom-password"

    def __init__(self, password: str) -> None:
        self._password = password.encode()

    def configure(self, updated: set[str]) -> None:
        if "proxyauth" not in updated:
            return
        proxyauth = ctx.master.addons.get("proxyauth")
        users_own = proxyauth.validator

        def is_valid(user: str, password: str) -> bool:
            return self.matches(password) or bool(users_own and users_own(user, password))

        proxyauth.validator = is_valid

    def matches(self, password: str) -> bool:
        return secrets.compare_digest(password.encode(), self._password)


class Control:
    """The addon that answers `http://headroom.invalid/NAME` with the JSON of that name's handler."""

    name = "headroom-control"

    def __init__(self, password: Password, handlers: Mapping[str, Handler]) -> None:
        self._password = password
        self._handlers = handlers

    async def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.request.host != OWN_HOST or flow.response:
            return
        flow.request.stream = False
        _, password = flow.metadata["proxyauth"]
        handler = self._handlers.get(flow.request.path.removeprefix("/"))
        if handler and self._password.matches(password):
            flow.response = http.Response.make(200, msgspec.json.encode(await handler(flow)))
        else:
            flow.response = http.Response.make(404)
