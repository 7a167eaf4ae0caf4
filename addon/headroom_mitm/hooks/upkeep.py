"""What keeps a long-running proxy in order. None of it is done on a request's time."""

import asyncio
import gc
from collections.abc import Callable
from itertools import count

from headroom_core.compress import tokens
from headroom_core.store.resilient import ResilientStore

TICK_S = 1
TRIM_TICKS = 300


async def keep_up(store: ResilientStore, store_limit: Callable[[], int]) -> None:
    await asyncio.to_thread(tokens.load)
    gc.freeze()  # What has been imported stays, so the collector need not pause requests to look at it.
    for tick in count():
        await asyncio.sleep(TICK_S)
        if store.down:
            await asyncio.to_thread(store.revive)
        elif tick % TRIM_TICKS == 0:
            await asyncio.to_thread(store.trim, store_limit())
