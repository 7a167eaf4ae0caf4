"""The engine as the hooks use it: configured from the options, off the event loop, and kept in order."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from mitmproxy import addonmanager, http
from mitmproxy.utils import asyncio_utils

from headroom_core.engine import Engine
from headroom_core.exchange import Exchange
from headroom_core.faults import contained
from headroom_core.store import open_store
from headroom_core.store.base import BadStore, StoreError
from headroom_mitm.hooks.configuration import Configuration
from headroom_mitm.hooks.upkeep import keep_up

logger = logging.getLogger(__name__)

WORKERS = 4

type Observer = Callable[[http.HTTPFlow, Exchange], None]


class Service:
    name = "headroom"

    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration
        self.engine: Engine | None = None
        """None only while a bad option is stopping start-up."""
        self.observers: list[Observer] = []
        self._pool = ThreadPoolExecutor(WORKERS, "headroom")
        self._upkeep: asyncio.Task[None] | None = None

    def load(self, loader: addonmanager.Loader) -> None:
        if not self.configuration.values:
            return
        try:
            self._start()
        except BadStore as error:
            logger.error("%s", error)

    def running(self) -> None:
        if self.engine:
            upkeep = keep_up(self.engine.guard, lambda: self.configuration.values["store_mb"] << 20)
            self._upkeep = asyncio_utils.create_task(upkeep, name="headroom", keep_ref=False)

    def done(self) -> None:
        if self._upkeep:
            self._upkeep.cancel()

    async def run[*A, T](self, work: Callable[[*A], T], *arguments: *A) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._pool, work, *arguments)

    async def finish(self, flow: http.HTTPFlow, exchange: Exchange, status: int, error: bytes = b"") -> None:
        assert self.engine
        await self.run(self.engine.finish, exchange, status, error)
        for observe in self.observers:
            with contained("A request goes unreported."):
                observe(flow, exchange)

    def _start(self) -> None:
        engine = Engine(open_store(self.configuration.values["store"]))
        try:
            engine.guard.store.check()
        except BadStore:
            raise
        except StoreError as error:
            engine.guard.fail(error)
        self.engine = engine
