"""The engines as the hooks use them: one for each user, off the event loop, and watched by observers."""

import asyncio
import ctypes
import logging
import platform
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from mitmproxy import addonmanager, http
from mitmproxy.utils import asyncio_utils

from headroom_core import open_store
from headroom_core.engine import Engine
from headroom_core.exchange import Ending, Exchange
from headroom_core.faults import contained
from headroom_core.store import users
from headroom_core.store.base import BadStore, StoreError
from headroom_core.store.resilient import ResilientStore
from headroom_mitm.hooks.configuration import Configuration
from headroom_mitm.hooks.upkeep import keep_up

logger = logging.getLogger(__name__)

WORKERS = 4
OUTAGE_WORKERS = 256
"""They are started only as they are needed."""
LOOK_AHEAD_S = 0.001
"""By then the client has the end of its response, which a busy worker would hold up."""
M_ARENA_MAX = -8
USER = "headroom_user"
"""The key, in a flow's metadata, of the name of the user whom it belongs to."""
HEIR = "headroom_heir"
"""The key of the name of one who continues a conversation of the single user's."""

type Observer = Callable[[http.HTTPFlow, Exchange], None]


def user_of(flow: http.HTTPFlow) -> str:
    """The name of the user whom a flow belongs to."""
    return str(flow.metadata.get(USER, users.SINGLE_USER))


class Service:
    """The addon that owns the engines and their worker threads."""

    name = "headroom"

    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration
        self.engine: Engine | None = None
        """The single user's. None only while a bad option is stopping start-up."""
        self.sending_observers: list[Observer] = []
        """Each is called as a client's request goes out. The request waits for them, so they have to be quick."""
        self.observers: list[Observer] = []
        """Each is called once a request has ended, be it a client's or a refresh."""
        self._engines: dict[str, Engine] = {}
        self._pool = ThreadPoolExecutor(WORKERS, "headroom")
        self._outage_pool = ThreadPoolExecutor(OUTAGE_WORKERS, "headroom-outage")
        self._upkeep: asyncio.Task[None] | None = None

    def load(self, loader: addonmanager.Loader) -> None:
        if not self.configuration.values:
            return
        _share_one_heap()
        try:
            self.engine = _started_engine(self.configuration.values["store"])
            self._engines[users.SINGLE_USER] = self.engine
        except BadStore as error:
            # An error in the log stops start-up. One that is raised here would leave mitmproxy running without us.
            logger.error("%s", error)

    def running(self) -> None:
        if self.engine:
            upkeep = keep_up(self.engine.store.store, self.stores, lambda: self.configuration.values["store_mb"] << 20)
            self._upkeep = asyncio_utils.create_task(upkeep, name="headroom", keep_ref=False)

    def done(self) -> None:
        if self._upkeep:
            self._upkeep.cancel()

    def engine_for(self, flow: http.HTTPFlow) -> Engine:
        """The engine of a flow's user. It has their part of the store and no other, and memories of its own."""
        name = user_of(flow)
        if name not in self._engines:
            first = self._engines[users.SINGLE_USER]
            self._engines[name] = Engine(users.of_user(first.store.store, name), lambda: first.clock())
        return self._engines[name]

    def stores(self) -> list[ResilientStore]:
        """The store of each user who has been here. On a Cluster, one can be down while the others are up."""
        return [engine.store for engine in list(self._engines.values())]

    @property
    def is_in_outage(self) -> bool:
        return any(store.down for store in self.stores())

    async def run[*A, T](self, work: Callable[[*A], T], *arguments: *A) -> T:
        """Do work in a worker thread, so that no other flow waits for it.

        A few threads are fastest. But in an outage some requests wait for the store, and must not take them all.
        """
        pool = self._outage_pool if self.is_in_outage else self._pool
        return await asyncio.get_running_loop().run_in_executor(pool, work, *arguments)

    def announce(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        """Tell the observers that a request is going out."""
        _tell(self.sending_observers, flow, exchange)

    async def finish(self, flow: http.HTTPFlow, exchange: Exchange, ending: Ending) -> Exchange:
        """Record how a request ended, and tell the observers."""
        engine = self.engine_for(flow)
        ended = await self.run(engine.finish, exchange, ending)
        asyncio.get_running_loop().call_later(LOOK_AHEAD_S, self._pool.submit, engine.look_ahead, ended)
        _tell(self.observers, flow, ended)
        return ended


def _started_engine(store_url: str) -> Engine:
    """An engine on a store, which may be down for now. Raises `BadStore` for one that will never work."""
    store = open_store(store_url)
    engine = Engine(store)
    try:
        store.check()
    except BadStore:
        raise
    except StoreError as error:
        engine.store.fail(error)
    return engine


def _share_one_heap() -> None:
    """glibc gives each thread a heap of its own, and each would keep room for the largest bodies that it has seen."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def _tell(observers: Sequence[Observer], flow: http.HTTPFlow, exchange: Exchange) -> None:
    for observe in observers:
        with contained("A request goes unreported."):
            observe(flow, exchange)
