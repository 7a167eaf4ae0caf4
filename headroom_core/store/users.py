"""Users. All that keeps their data apart is here: a user is given a store that puts their name before every key.

The single user has the empty name and the bare keys, so a store that has never had users is all theirs.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from urllib.parse import quote

from headroom_core.store.base import Record, Shelf, Store

SINGLE_USER = ""
_NAMES = f"{Shelf.KEPT}name/"


class UserStore(Store):
    """One user's part of a store. No key that it is given leads out of that part."""

    has_own_space = False

    def __init__(self, store: Store, label: str) -> None:
        self.name = f"{store.name} ({label})"
        self._store = store
        self._prefix = f"user/{{{label}}}/"  # Redis Cluster keeps keys together by what is between braces.

    @property
    def replacements(self) -> int:
        return self._store.replacements

    def check(self) -> None:
        self._store.check()

    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        return dict(self._own_items(self._store.get(self._full(keys)).items()))

    def write(self, *, add: Mapping[str, bytes] = {}, put: Mapping[str, bytes] = {}) -> dict[str, bytes]:
        winners = self._store.write(add=self._full_items(add), put=self._full_items(put))
        return dict(self._own_items(winners.items()))

    def renew(self, keys: Collection[str]) -> None:
        self._store.renew(self._full(keys))

    def scan(self, prefix: str, start: str = "") -> Iterator[tuple[str, bytes]]:
        return self._own_items(self._store.scan(self._prefix + prefix, self._prefix + start))

    def records(self, prefix: str) -> Iterator[Record]:
        return map(self._own_record, self._store.records(self._prefix + prefix))

    def describe(self, keys: Collection[str]) -> list[Record]:
        return list(map(self._own_record, self._store.describe(self._full(keys))))

    def count(self, prefix: str) -> int:
        return self._store.count(self._prefix + prefix)

    def delete(self, keys: Collection[str]) -> None:
        self._store.delete(self._full(keys))

    def tidy(self) -> None:
        self._store.tidy()

    def catch_up(self) -> None:
        self._store.catch_up()

    def used(self) -> int:
        return self._store.used()

    def close(self) -> None:
        self._store.close()

    def wait_for_replica(self, key: str) -> bool:
        return self._store.wait_for_replica(self._prefix + key)

    def _full(self, keys: Iterable[str]) -> list[str]:
        return [self._prefix + key for key in keys]

    def _full_items(self, items: Mapping[str, bytes]) -> dict[str, bytes]:
        return {self._prefix + key: value for key, value in items.items()}

    def _own_items(self, items: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
        return ((key.removeprefix(self._prefix), value) for key, value in items)

    def _own_record(self, record: Record) -> Record:
        return Record(record.key.removeprefix(self._prefix), record.size, record.expires)


def of_user(store: Store, name: str) -> Store:
    """The part of a store that is this user's."""
    if name == SINGLE_USER:
        return store
    return UserStore(store, quote(name, safe="@"))


def directory(store: Store) -> Store:
    """The part of a store that says who its users are. It is nobody's: no name is quoted as an asterisk."""
    return UserStore(store, "*")


def enrol(store: Store, name: str) -> bool:
    """Add a name to those that commands and eviction go through. Returns whether it is new."""
    entry = {_NAMES + name: name.encode()}
    if directory(store).get(entry):
        return False
    directory(store).write(put=entry)
    return True


def names(store: Store) -> list[str]:
    """Every user who has been enrolled, in order."""
    return [name.decode() for _, name in directory(store).scan(_NAMES)]


def everyone(store: Store) -> dict[str, Store]:
    """Each user's part of a store, the single user's first."""
    return {name: of_user(store, name) for name in (SINGLE_USER, *names(store))}
