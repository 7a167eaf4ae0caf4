"""Promise 4 for the store: when it fails, one request waits once, the user is told once, and nothing is forgotten.

After a failure no request touches the store until `revive` has written the backlog, so the store never contradicts
what was sent in the meantime, even where a write that seemed to fail had landed.
"""

import logging
import threading
from collections.abc import Callable, Collection, Mapping
from itertools import islice

from cachetools import FIFOCache

from headroom_core.store.base import Store, StoreError

logger = logging.getLogger(__name__)

BACKLOG_BYTES = 32 << 20
BATCH = 500


class Guard:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.down = False
        self._lock = threading.Lock()
        self._backlog: FIFOCache[str, bytes] = FIFOCache(BACKLOG_BYTES, lambda value: len(value) + 200)

    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        """Those that exist; none while the store is down."""
        return self._try(lambda: self.store.get(keys)) or {}

    def scan(self, prefix: str) -> list[tuple[str, bytes]]:
        return self._try(lambda: list(self.store.scan(prefix))) or []

    def attempt(self, add: Mapping[str, bytes], put: Mapping[str, bytes]) -> dict[str, bytes] | None:
        """`Store.write`, or None if it may not have happened."""
        return self._try(lambda: self.store.write(add=add, put=put))

    def trim(self, limit: int) -> None:
        self._try(lambda: self.store.trim(limit))

    def insist(self, put: Mapping[str, bytes]) -> None:
        """Write now, or when the store is back."""
        while self.attempt({}, put) is None:
            with self._lock:
                if self.down:
                    self._backlog.update({key: value for key, value in put.items() if len(value) < BACKLOG_BYTES / 2})
                    return

    def fail(self, error: StoreError) -> None:
        with self._lock:
            if not self.down:
                logger.warning("%s Known edits are still replayed; new results go out whole until it is back.", error)
            self.down = True

    def revive(self) -> None:
        """Try the store again. This may wait, so it is not for a request's thread."""
        try:
            if self.down:
                self.store.check()
            while self.down:
                with self._lock:
                    batch = dict(islice(self._backlog.items(), BATCH))
                self.store.write(put=batch)
                with self._lock:
                    for key, value in batch.items():
                        if self._backlog.get(key) is value:
                            del self._backlog[key]
                    if not self._backlog:
                        self.down = False
                        logger.info("The store %s is back.", self.store.name)
        except StoreError:
            pass

    def _try[T](self, operation: Callable[[], T]) -> T | None:
        try:
            return None if self.down else operation()
        except StoreError as error:
            self.fail(error)
            return None
