"""The store: bytes under keys, each key on a shelf that says how long it lives."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from enum import StrEnum
from itertools import batched
from typing import NamedTuple

FORMAT = 1
"""Bytes, mostly JSON, under the keys of `conversation/keys.py`. The tests keep a store of each released format."""
DAY = 86_400
PAGE = 500
"""How many keys are read or deleted at a time, where there may be any number of them."""


class Shelf(StrEnum):
    """A key's prefix."""

    ORIGINALS = "original/"
    USAGE = "usage/"
    LEDGER = "ledger/"
    KEPT = "kept/"


LIFETIMES: dict[str, int | None] = {
    Shelf.ORIGINALS: 7 * DAY,
    Shelf.USAGE: 90 * DAY,
    Shelf.LEDGER: 30 * DAY,
    Shelf.KEPT: None,
}

_PLACE = re.compile(r"(user/\{[^}]+\}/)?([^/]+/)?")


class Record(NamedTuple):
    """What a store knows about a key, apart from its value."""

    key: str
    size: int
    """About how many bytes it takes."""
    expires: float
    """When it will be gone, by the wall clock; infinity for never."""

    @property
    def written(self) -> float:
        """When it was last written or renewed; infinity if it never expires."""
        return self.expires - (lifetime(self.key) or 0)


class StoreError(Exception):
    """The store cannot be reached or used just now. The message is one sentence and holds no password."""


class BadStore(StoreError):
    """The store will never work as it is set up."""


def place_of(key: str) -> tuple[str, str]:
    """The start of a key: its user's prefix, which the single user's keys lack, and its shelf."""
    found = _PLACE.match(key)
    assert found
    return found[1] or "", found[2] or ""


def lifetime(key: str) -> int | None:
    """How many seconds a key lives after its last write; None for ever."""
    _, shelf = place_of(key)
    return LIFETIMES[shelf]


def check_format(found: int, name: str) -> None:
    """Refuse a store that a later version has written."""
    if found > FORMAT:
        raise BadStore(f"The store {name} has format {found} and this Headroom reads up to {FORMAT}: upgrade Headroom.")


class Store(ABC):
    """A store that threads and processes can share. Any method may raise `StoreError`.

    Requests call `get`, `write` and `renew`. The other methods work in short steps, so that no request waits for them.
    """

    name: str
    """Where it is, for messages."""
    has_own_space: bool
    """`used` counts nothing but this store."""

    @property
    def replacements(self) -> int:
        """How often it was found to have been deleted, replaced or failed over. It may have lost keys each time."""
        return 0

    @abstractmethod
    def check(self) -> None:
        """Connect, set up an empty store, and refuse one of a newer format."""

    @abstractmethod
    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        """The values of those keys that exist, in one round trip."""

    @abstractmethod
    def write(self, *, add: Mapping[str, bytes] = {}, put: Mapping[str, bytes] = {}) -> dict[str, bytes]:
        """Write all or nothing, in one round trip, and renew each key's life.

        `put` overwrites. In `add` the first write wins, and the winning values are returned.
        """

    @abstractmethod
    def renew(self, keys: Collection[str]) -> None:
        """Give those keys that exist a new life, without writing their values."""

    @abstractmethod
    def scan(self, prefix: str, start: str = "") -> Iterator[tuple[str, bytes]]:
        """The keys under a prefix that are `start` or later, in order, with their values. It reads a page at a time."""

    @abstractmethod
    def records(self, prefix: str) -> Iterator[Record]:
        """The records under a prefix, in any order. It reads a page at a time, and they may be deleted meanwhile."""

    @abstractmethod
    def describe(self, keys: Collection[str]) -> list[Record]:
        """The records of those keys that exist."""

    @abstractmethod
    def count(self, prefix: str) -> int:
        """How many keys there are under a prefix."""

    @abstractmethod
    def delete(self, keys: Collection[str]) -> None:
        """Delete those keys that exist. Their values may stay on the disk until `tidy`."""

    @abstractmethod
    def tidy(self) -> None:
        """Erase what has expired or been deleted, and give back its space."""

    @abstractmethod
    def catch_up(self) -> None:
        """Do the work that requests put off. A proxy calls this every second."""

    @abstractmethod
    def used(self) -> int:
        """How many bytes are in use. The answer is cheap, and never too low."""

    @abstractmethod
    def close(self) -> None:
        """Close the connections. The next use opens new ones."""

    def wait_for_replica(self, key: str) -> bool:
        """Wait a moment for what was written to a key to be copied. False if a failover could still undo it."""
        return True

    def clear(self, prefix: str) -> int:
        """Erase all that is under a prefix. Returns how many keys that was."""
        deleted = 0
        for page in batched(self.records(prefix), PAGE):
            self.delete([record.key for record in page])
            deleted += len(page)
        self.tidy()
        return deleted
