"""A bounded cache that threads can share. Every cache in the core is one, so memory stays flat."""

import copy
import threading
from collections.abc import Hashable
from contextlib import suppress
from typing import ClassVar, Self

from cachetools import LRUCache


class Memo[K: Hashable, V]:
    """Values by key, each with a weight. Over the capacity, the least recently used go."""

    scale: ClassVar[float] = 1.0
    """How many times its capacity each memo holds. A proxy that serves many people sets it higher as it starts."""

    def __init__(self, capacity: int) -> None:
        self._lock = threading.RLock()
        self._cache: LRUCache[tuple[object, K], tuple[V, float]] = LRUCache(capacity, lambda weighed: weighed[1])
        self._owner = object()

    def apart(self) -> Self:
        """A memo that shares this one's room, and none of its values."""
        other = copy.copy(self)
        other._owner = object()
        return other

    def get(self, key: K) -> V | None:
        with self._lock:
            found = self._cache.get((self._owner, key))
        return found[0] if found else None

    def pop(self, key: K) -> V | None:
        with self._lock:
            found = self._cache.pop((self._owner, key), None)
        return found[0] if found else None

    def put(self, key: K, value: V, weight: int = 1) -> None:
        """Keep a value in the place of any other, unless it alone is over the capacity."""
        with self._lock, suppress(ValueError):
            self._cache.pop((self._owner, key), None)
            self._cache[self._owner, key] = value, weight / self.scale

    def setdefault(self, key: K, value: V, weight: int = 1) -> V:
        """The value under a key, which is this one if there was none."""
        with self._lock:
            found = self.get(key)
            if found is not None:
                return found
            self.put(key, value, weight)
            return value
