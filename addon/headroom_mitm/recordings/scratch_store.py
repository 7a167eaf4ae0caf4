"""The store of one replay, which lives in memory and ends with it."""

import math
from collections.abc import Collection, Iterator, Mapping

from headroom_core.store.base import Record, Shelf, Store


class ScratchStore(Store):
    """It is for one thread, and nothing expires. It keeps no originals, since no model is there to ask for one."""

    name = "in memory"
    has_own_space = True

    def __init__(self) -> None:
        self._values: dict[str, bytes] = {}

    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        return {key: self._values[key] for key in keys if key in self._values}

    def write(self, *, add: Mapping[str, bytes] = {}, put: Mapping[str, bytes] = {}) -> dict[str, bytes]:
        winners = {key: self._values.get(key, value) for key, value in add.items()}
        written = winners | dict(put)
        self._values |= {key: value for key, value in written.items() if not key.startswith(Shelf.ORIGINALS)}
        return winners

    def scan(self, prefix: str, start: str = "") -> Iterator[tuple[str, bytes]]:
        return iter(sorted(item for item in self._values.items() if item[0].startswith(prefix) and item[0] >= start))

    def records(self, prefix: str) -> Iterator[Record]:
        return iter(self.describe([key for key, _ in self.scan(prefix)]))

    def describe(self, keys: Collection[str]) -> list[Record]:
        return [Record(key, len(value), math.inf) for key, value in self.get(keys).items()]

    def count(self, prefix: str) -> int:
        return sum(key.startswith(prefix) for key in self._values)

    def delete(self, keys: Collection[str]) -> None:
        for key in keys:
            self._values.pop(key, None)

    def used(self) -> int:
        return sum(map(len, self._values.values()))

    def renew(self, keys: Collection[str]) -> None:
        pass

    def _nothing_to_do(self) -> None:
        pass

    check = tidy = catch_up = close = _nothing_to_do
