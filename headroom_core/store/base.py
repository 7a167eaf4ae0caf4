"""The store: bytes under keys, each key on a shelf that says how long it lives."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from enum import StrEnum

FORMAT = 1
DAY = 86_400


class Shelf(StrEnum):
    """A key's prefix. In this order the shelves are emptied when the store is over its size."""

    ORIGINALS = "original/"
    USAGE = "usage/"
    LEDGER = "ledger/"
    KEPT = "kept/"


LIFETIMES = {Shelf.ORIGINALS: 7 * DAY, Shelf.USAGE: 90 * DAY, Shelf.LEDGER: 30 * DAY, Shelf.KEPT: None}
PAUSED = f"{Shelf.KEPT}paused"


class StoreError(Exception):
    """The store cannot be reached or used just now. The message is one sentence and holds no password."""


class BadStore(StoreError):
    """The store will never work as it is set up."""


def lifetime(key: str) -> int | None:
    """Seconds from the last write; None for ever."""
    return LIFETIMES[Shelf(key[: key.index("/") + 1])]


def check_format(found: int, name: str) -> None:
    if found > FORMAT:
        raise BadStore(f"The store {name} has format {found} and this Headroom reads up to {FORMAT}: upgrade Headroom.")


class Store(ABC):
    """Safe to share between threads and between processes. Any method may raise `StoreError`."""

    name: str
    """Where it is, for messages."""

    @abstractmethod
    def check(self) -> None:
        """Connect, set up an empty store, and refuse one of a newer format."""

    @abstractmethod
    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        """Those that exist, in one round trip."""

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
    def sizes(self, prefix: str) -> list[tuple[str, int]]:
        """Each key with the bytes that it takes, the first to expire first."""

    @abstractmethod
    def delete(self, keys: Collection[str]) -> None: ...

    @abstractmethod
    def tidy(self) -> None:
        """Give back the space of what has expired or been deleted."""

    @abstractmethod
    def used(self) -> int:
        """Bytes in use, cheaply, and never too few."""

    @abstractmethod
    def close(self) -> None: ...

    def clear(self, prefix: str) -> int:
        keys = [key for key, _ in self.sizes(prefix)]
        self.delete(keys)
        self.tidy()
        return len(keys)

    def trim(self, limit: int) -> None:
        """Drop what has expired, and then the oldest until `limit` bytes remain. Notes are never dropped."""
        self.tidy()
        if self.used() <= limit:
            return
        held = [entry for shelf in Shelf if LIFETIMES[shelf] for entry in self.sizes(shelf)]
        excess, doomed = sum(size for _, size in held) - limit, []
        for key, size in held:
            if excess <= 0:
                break
            doomed.append(key)
            excess -= size
        self.delete(doomed)
        self.tidy()
