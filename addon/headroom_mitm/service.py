"""The engine as the hooks use it: configured from the options, off the event loop, and kept in order."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from mitmproxy import addonmanager, ctx, exceptions, http
from mitmproxy.utils import asyncio_utils

from headroom_core.engine import Engine
from headroom_core.exchange import Exchange
from headroom_core.faults import contained
from headroom_core.store import open_store
from headroom_core.store.base import BadStore, StoreError
from headroom_mitm import options
from headroom_mitm.options import OPTIONS, PREFIX, BadOption
from headroom_mitm.upkeep import keep_up

logger = logging.getLogger(__name__)

WORKERS = 4

type Observer = Callable[[http.HTTPFlow, Exchange], None]


class Service:
    name = "headroom"

    def __init__(self) -> None:
        self.engine: Engine | None = None
        """None only while a bad option is stopping start-up."""
        self.values: Mapping[str, Any] = {}
        self.observers: list[Observer] = []
        self._pool = ThreadPoolExecutor(WORKERS, "headroom")
        self._upkeep: asyncio.Task[None] | None = None

    def load(self, loader: addonmanager.Loader) -> None:
        for name, option in OPTIONS.items():
            loader.add_option(PREFIX + name, option.type, option.default, option.help, option.choices)
        try:
            self._start()
        except (BadOption, BadStore, exceptions.OptionsError, TypeError) as error:
            # An error in the log stops start-up. One that is raised here would leave mitmproxy running without us.
            logger.error("%s", error)
            ctx.options.deferred.clear()

    def configure(self, updated: set[str]) -> None:
        if self.engine and (values := _current()) != self.values:
            try:
                options.check(values)
                if fixed := [name for name in ("store", "metrics_port") if values[name] != self.values[name]]:
                    raise BadOption(f"{PREFIX}{fixed[0]} can be set only at start-up.")
            except BadOption as error:
                raise exceptions.OptionsError(str(error)) from None
            self.values = values
            self.engine.configure(options.settings_of(values, self.files))

    def running(self) -> None:
        if self.engine:
            upkeep = keep_up(self.engine.guard, lambda: self.values["store_mb"] << 20)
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
        ctx.options.process_deferred()
        if misspelt := [name for name in ctx.options.deferred if name.startswith(PREFIX)]:
            raise options.unknown(misspelt[0])
        self.values = _current()
        options.check(self.values)
        self.files = options.UserFiles.read()
        engine = Engine(open_store(self.values["store"]), options.settings_of(self.values, self.files))
        try:
            engine.guard.store.check()
        except BadStore:
            raise
        except StoreError as error:
            engine.guard.fail(error)
        self.engine = engine


def _current() -> dict[str, Any]:
    return {name: getattr(ctx.options, PREFIX + name) for name in OPTIONS}
