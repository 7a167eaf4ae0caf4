"""What a load balancer sees of a replica: whether to send it requests, and an end that cuts none short."""

import asyncio
import logging
import time
from contextlib import suppress

import msgspec
from mitmproxy import ctx, http
from mitmproxy.utils import asyncio_utils

from headroom_core.wire import frames
from headroom_core.wire.spans import loads
from headroom_mitm.team.entrance import Entrance, hang_up
from headroom_mitm.team.tokens import Roster

logger = logging.getLogger(__name__)

PATH = "/health"
NOTICE_S = 5.0
"""How long a draining replica still takes connections, so that a balancer's checks can find out first."""
POLL_S = 0.1
QUIET_S = 1.0


class Health:
    """The addon that answers health checks, and drains the replica. It comes before the entrance."""

    name = "headroom-health"

    def __init__(self, roster: Roster, entrance: Entrance, drain_s: float) -> None:
        self._roster = roster
        self._entrance = entrance
        self._drain_s = drain_s
        self._draining = False

    def drain(self) -> None:
        """Stop once the requests in flight have ended. Asked a second time, stop now."""
        if self._draining:
            ctx.master.shutdown()
            return
        self._draining = True
        logger.info("Draining, for at most %g s.", self._drain_s)
        asyncio_utils.create_task(self._drain(), name="headroom drain", keep_ref=True)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.request.path != PATH or flow.is_replay:
            return
        # A replica serves without its store, at the cost of savings only. To fail for that would stop the whole team.
        ready = self._roster.is_loaded and not self._draining
        state = {"ready": ready, "draining": self._draining, "store_up": self._roster.is_current}
        body = msgspec.json.encode(state)
        flow.response = http.Response.make(200 if ready else 503, body, {"content-type": "application/json"})

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        if self._draining and flow.response.status_code != 101:
            flow.response.headers["connection"] = "close"

    async def _drain(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._drain_s):
                await asyncio.sleep(NOTICE_S)
                ctx.options.server = False
                while flows := self._entrance.open_flows():
                    for flow in filter(_is_idle_socket, flows):
                        hang_up(flow.client_conn)
                    await asyncio.sleep(POLL_S)
        await _hang_up_on_everyone()
        ctx.master.shutdown()


async def _hang_up_on_everyone() -> None:
    """Close the connections that are left, and give their flows a moment to be recorded."""
    handlers = ctx.master.addons.get("proxyserver").connections
    with suppress(TimeoutError):
        async with asyncio.timeout(QUIET_S):
            while handlers:
                for handler in list(handlers.values()):
                    hang_up(handler.client)
                await asyncio.sleep(POLL_S)


def _is_idle_socket(flow: http.HTTPFlow) -> bool:
    """Whether a flow is a socket between two turns. Its client opens another for the next."""
    if not flow.websocket:
        return False
    if not flow.websocket.messages:
        return True
    last = flow.websocket.messages[-1]
    if last.from_client or time.time() - last.timestamp < QUIET_S:
        return False
    event = loads(last.content)
    return isinstance(event, dict) and frames.final_status(event, started=False) is not None
