"""What keeps a long-running proxy in order. None of it is done on a request's time."""

import asyncio
import gc
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from headroom_core.compress import tokens
from headroom_core.conversation import housekeeping
from headroom_core.faults import contained
from headroom_core.store.base import Store, StoreError
from headroom_core.store.resilient import ResilientStore

logger = logging.getLogger(__name__)

CATCH_UP_S = 1
RETRY_S = 0.1
HOUSEKEEPING_S = 30
AFTER_VAIN_EVICTION_S = 300


async def keep_up(store: Store, parts: Callable[[], list[ResilientStore]], store_limit: Callable[[], int]) -> None:
    """Load the vocabulary, and then look after the store, and each user's part of it, until this is cancelled."""
    await asyncio.to_thread(tokens.load)
    gc.freeze()  # What has been imported stays, so the collector need not pause requests to look at it.
    stopped = threading.Event()
    # An eviction can take a minute and is safe to cut short, so neither the writes nor the exit wait for it.
    threading.Thread(target=_keep_house, args=(store, store_limit, stopped), daemon=True).start()
    threading.Thread(target=_catch_up, args=(store, stopped), daemon=True).start()
    threading.Thread(target=_finish_writes, args=(parts, stopped), daemon=True).start()
    try:
        await asyncio.Future()
    finally:
        stopped.set()
        _revive(parts())  # It is the backlogs' last chance.


def _finish_writes(parts: Callable[[], list[ResilientStore]], stopped: threading.Event) -> None:
    """Write a backlog as soon as the store takes it: the conversation's next turn may go through another proxy."""
    while not stopped.wait(RETRY_S):
        _revive(parts())


def _revive(parts: list[ResilientStore]) -> None:
    for part in parts:
        if part.down:
            with contained("The store is tried again in a moment."):
                part.revive()


def _catch_up(store: Store, stopped: threading.Event) -> None:
    while not stopped.wait(CATCH_UP_S):
        with contained("The store is tried again in a moment."), suppress(StoreError):
            store.catch_up()


def _keep_house(store: Store, limit: Callable[[], int], stopped: threading.Event) -> None:
    """Keep the store under its cap. A failure here does not take it for down, as requests may still get through."""
    while not stopped.is_set():
        rest_s = HOUSEKEEPING_S
        with contained("The store may be over its cap."):
            try:
                if not housekeeping.keep_under(store, limit(), time.time()):
                    rest_s = AFTER_VAIN_EVICTION_S
            except StoreError as error:
                logger.debug("Housekeeping is put off. %s", error)
        stopped.wait(rest_s)
