"""A bounded cache that threads can share. Every cache in the core is one, so memory stays flat."""

import threading
from collections.abc import Hashable
from contextlib import suppress

from cachetools import LRUCache


class Memo[K: Hashable, V]:
    """Values by key, each with a weight. Over the capacity, the least recently used go."""

    def __init__(self, capacity: int) -> None:
        self._lock = threading.RLock()
        self._cache: LRUCache[K, tuple[V, int]] = LRUCache(capacity, lambda weighed: weighed[1])

    def get(self, key: K) -> V | None:
        with self._lock:
            found = self._cache.get(key)
        return found[0] if found else None

    def pop(self, key: K) -> V | None:
        with self._lock:
            found = self._cache.pop(key, None)
        return found[0] if found else None

    def put(self, key: K, value: V, weight: int = 1) -> None:
        """Keep a value in the place of any other, unless it alone is over the capacity."""
        with self._lock, suppress(ValueError):
            self._cache.pop(key, None)
            self._cache[key] = value, weight

    def setdefault(self, key: K, value: V, weight: int = 1) -> V:
        """The value under a key, which is this one if there was none."""
        with self._lock:
            found = self.get(key)
            if found is not None:
                return found
            self.put(key, value, weight)
            return value
