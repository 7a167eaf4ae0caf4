"""Carrying out refreshes. A client's last request waits here, with its key, in memory only."""

import asyncio
from contextlib import aclosing, suppress

from mitmproxy import http
from mitmproxy.utils import asyncio_utils

from headroom_core.exchange import Ending, Exchange, Refresh
from headroom_core.faults import contained
from headroom_core.schedule import Schedule
from headroom_core.tools.hidden_rounds import RoundFailed
from headroom_mitm.hooks.own_requests import OwnRequest
from headroom_mitm.hooks.service import Service

TIMEOUT_S = 60
USER_AGENT = "headroom-refresh"


class Refreshes:
    """The addon that keeps a timer for the next refresh that is due."""

    name = "headroom-refreshes"

    def __init__(self, service: Service) -> None:
        self._service = service
        self._schedule: Schedule[http.HTTPFlow] = Schedule()
        self._timer: asyncio.TimerHandle | None = None
        service.sending_observers.append(self._on_sending)
        service.observers.append(self._on_end)

    def done(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _on_sending(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        self._schedule.on_sending(exchange)

    def _on_end(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        if not exchange.manifest.refresh:  # The next refresh is a copy of the client's flow, not of this one.
            self._wait(exchange, flow)

    def _wait(self, exchange: Exchange, flow: http.HTTPFlow) -> None:
        if exchange.refresh:
            self._schedule.on_end(exchange, flow)
            self._start_due()

    def _start_due(self) -> None:
        """Start the refreshes that are due, and set the timer for the next."""
        assert self._service.engine
        self.done()
        now = self._service.engine.clock()
        while waiting := self._schedule.take_due(now):
            # From here on nothing cancels it, so that what it costs is always recorded.
            asyncio_utils.create_task(self._carry_out(*waiting), name="headroom refresh", keep_ref=True)
        if due_at := self._schedule.next_due:
            self._timer = asyncio.get_running_loop().call_later(due_at - now, self._start_due)

    async def _carry_out(self, refresh: Refresh, flow: http.HTTPFlow) -> None:
        service = self._service
        with contained("The cache is not refreshed."):
            if service.configuration.client_has_left(flow):
                return
            settings = service.configuration.settings_for(flow)
            exchange = await service.run(service.engine_for(flow).prepare_refresh, refresh, settings)
            if not exchange:
                return
            request = OwnRequest(flow, exchange.body, "Headroom: cache refresh")
            self._wait(await service.finish(request.flow, exchange, await _send(request, exchange)), flow)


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
