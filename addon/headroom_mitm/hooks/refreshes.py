"""Carrying out refreshes. A client's last request waits here, with its key, in memory only."""

import asyncio
from contextlib import aclosing, suppress

from mitmproxy import http
from mitmproxy.utils import asyncio_utils

from headroom_core.exchange import Ending, Exchange, Refresh
from headroom_core.faults import contained
from headroom_core.tools.hidden_rounds import RoundFailed
from headroom_mitm.hooks.own_requests import OwnRequest
from headroom_mitm.hooks.service import Service

MAX_WAITING = 32
TIMEOUT_S = 60
USER_AGENT = "headroom-refresh"


class Refreshes:
    """The addon that keeps a timer for each agent whose cache may be refreshed."""

    name = "headroom-refreshes"

    def __init__(self, service: Service) -> None:
        self._service = service
        self._timers: dict[str, asyncio.TimerHandle] = {}
        service.sending_observers.append(self._on_sending)
        service.observers.append(self._on_end)

    def done(self) -> None:
        for owner in list(self._timers):
            self._cancel(owner)

    def _on_sending(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        self._cancel(exchange.owner)

    def _on_end(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        if exchange.refresh and not exchange.manifest.refresh:
            self._cancel(exchange.refresh.owner)
            self._wait_for(exchange.refresh, flow)

    def _cancel(self, owner: str) -> None:
        if timer := self._timers.pop(owner, None):
            timer.cancel()

    def _wait_for(self, refresh: Refresh, flow: http.HTTPFlow) -> None:
        assert self._service.engine
        delay = refresh.due_at - self._service.engine.clock()
        self._timers[refresh.owner] = asyncio.get_running_loop().call_later(delay, self._start, refresh, flow)
        if len(self._timers) > MAX_WAITING:
            self._cancel(next(iter(self._timers)))

    def _start(self, refresh: Refresh, flow: http.HTTPFlow) -> None:
        # From here on nothing cancels it, so that what it costs is always recorded.
        del self._timers[refresh.owner]
        asyncio_utils.create_task(self._carry_out(refresh, flow), name="headroom refresh", keep_ref=True)

    async def _carry_out(self, refresh: Refresh, flow: http.HTTPFlow) -> None:
        service = self._service
        assert service.engine
        with contained("The cache is not refreshed."):
            if service.configuration.client_has_left(flow):
                return
            settings = service.configuration.settings_for(flow)
            exchange = await service.run(service.engine.prepare_refresh, refresh, settings)
            if not exchange:
                return
            request = OwnRequest(flow, exchange.body, "Headroom: cache refresh")
            ended = await service.finish(request.flow, exchange, await _send(request, exchange))
            if ended.refresh and refresh.owner not in self._timers:
                self._wait_for(ended.refresh, flow)


async def _send(request: OwnRequest, exchange: Exchange) -> Ending:
    assert exchange.response
    headers = request.flow.request.headers
    headers["user-agent"] = f"{headers.get('user-agent', '')} {USER_AGENT}".lstrip()
    with suppress(RoundFailed, TimeoutError):
        async with asyncio.timeout(TIMEOUT_S), aclosing(request.read_into(exchange.response)) as pieces:
            async for _ in pieces:
                pass
    response = request.flow.response
    return Ending(response.status_code if response else 0)
