"""Promise 4 for the store: when it fails, one request waits once, the user is told once, and nothing is forgotten.

After a failure, writes wait in a backlog until `revive` has written it. Reads go on for as long as they work, and see
the backlog, so the store never contradicts what was sent in the meantime, even where a write that seemed to fail had
landed. A read that fails answers "unknown", which is never the same as "absent".
"""

import logging
import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from itertools import islice

from cachetools import FIFOCache

from headroom_core.store.base import PAGE, Store, StoreError

logger = logging.getLogger(__name__)

BACKLOG_BYTES = 32 << 20
PATIENCE_S = 3.0
"""How long a read that a conversation depends on waits for the store."""
RETRY_S = 0.05
LONG_OUTAGE_S = 30.0
"""Once reads have failed for this long, nothing waits for them any more."""


class ResilientStore:
    """A store whose methods never raise."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._down = False
        self._failures = 0
        self._unreadable_since: float | None = None
        self._lock = threading.Lock()
        self._reviving = threading.Lock()
        self._backlog: FIFOCache[str, bytes] = FIFOCache(BACKLOG_BYTES, lambda value: len(value) + 200)

    @property
    def down(self) -> bool:
        """Whether writes are going to the backlog."""
        return self._down

    @property
    def outages(self) -> int:
        """How often it has gone down or been replaced. Each time it may have lost what it held."""
        return self._failures + self.store.replacements

    def get(self, keys: Collection[str]) -> dict[str, bytes] | None:
        """The values of those keys that exist, or None if that is unknown."""
        if self._unreadable_since is not None:
            return None
        return self._read(keys)

    def get_patiently(self, keys: Collection[str]) -> dict[str, bytes] | None:
        """The same, but it waits a moment for a store that has just failed."""
        deadline = time.monotonic() + PATIENCE_S
        found = self.get(keys)
        while found is None and time.monotonic() < min(deadline, self._outage_is_long_at()):
            time.sleep(RETRY_S)
            found = self._read(keys)
        return found

    def scan(self, prefix: str) -> list[tuple[str, bytes]] | None:
        """The keys and values under a prefix, or None if they are unknown."""
        return self._unless_down(lambda: list(self.store.scan(prefix)))

    def write(self, add: Mapping[str, bytes], put: Mapping[str, bytes]) -> dict[str, bytes] | None:
        """`Store.write`, or None if it may not have happened."""
        return self._unless_down(lambda: self.store.write(add=add, put=put))

    def put_or_queue(self, put: Mapping[str, bytes]) -> None:
        """Write now, or when the store is back."""
        while self.write({}, put) is None:
            with self._lock:
                if self.down:
                    self._backlog.update({key: value for key, value in put.items() if len(value) < BACKLOG_BYTES / 2})
                    return

    def renew(self, keys: Collection[str]) -> None:
        """`Store.renew`, if the store is up."""
        self._unless_down(lambda: self.store.renew(keys))

    def fail(self, error: StoreError) -> None:
        """Take the store for down, and say so once."""
        with self._lock:
            if not self.down:
                logger.warning("%s Known edits are still replayed; new results go out whole until it is back.", error)
                self._failures += 1
            self._down = True

    def revive(self) -> None:
        """Try the store again. This may wait, so it is not for a request's thread."""
        with self._reviving, suppress(StoreError):
            if self.down:
                self.store.check()
                self._unreadable_since = None
            while self.down:
                self._write_some_backlog()

    def _write_some_backlog(self) -> None:
        with self._lock:
            batch = dict(islice(self._backlog.items(), PAGE))
        self.store.write(put=batch)
        with self._lock:
            for key, value in batch.items():
                if self._backlog.get(key) is value:
                    del self._backlog[key]
            if not self._backlog:
                self._down = False
                self._unreadable_since = None
                logger.info("The store %s is back.", self.store.name)

    def _read(self, keys: Collection[str]) -> dict[str, bytes] | None:
        queued = {}
        if self.down:
            with self._lock:
                queued = {key: self._backlog[key] for key in keys if key in self._backlog}
        try:
            found = self.store.get(keys)
        except StoreError as error:
            self._unreadable_since = self._unreadable_since or time.monotonic()
            self.fail(error)
            return None
        self._unreadable_since = None
        return found | queued

    def _outage_is_long_at(self) -> float:
        return (self._unreadable_since or time.monotonic()) + LONG_OUTAGE_S

    def _unless_down[T](self, operation: Callable[[], T]) -> T | None:
        if self.down:
            return None
        try:
            return operation()
        except StoreError as error:
            self.fail(error)
            return None
