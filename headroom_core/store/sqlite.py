"""The default store: one SQLite file that only its owner can read.

The file has one write lock, which requests need. So housekeeping takes it for a short step at a time, and a change is
one statement wherever it can be: between two statements Python may run another thread while the lock is held.
"""

import math
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import batched, chain
from pathlib import Path
from typing import Any

from headroom_core.store.base import PAGE, Record, Store, StoreError, lifetime
from headroom_core.store.sqlite_file import APPLICATION, Busy, SqliteFile

ROWS_PER_WRITE = 200
"""Before SQLite 3.32 a statement has at most 999 parameters."""
STEP_ROWS = 250
STEP_BYTES = 1 << 20
STEP_PAGES = 200
GAP_S = 0.002
"""The time between two steps, in which the writers that were waiting get the lock."""
STEP_WAIT_S = 5.0
"""How long a step waits for the lock."""
LOG_BYTES = 8 << 20
"""A write-ahead log of this size is due to be copied into the file."""
EMPTY_LOG_BYTES = 8192
"""A log that has been emptied has one page, and a deletion adds three or more."""
LOG_WAIT_S = 0.05
INCREMENTAL = 2
"""The value of `auto_vacuum` in a file that we made. One that was made otherwise reuses its space but cannot shrink."""

# The plus keeps SQLite from going through the index of expiry, which holds nearly every key.
LIVE = "+expires > ?"
RECORD = "key, 2 * length(key) + length(value) + 50, expires"
LAST_CHARACTER = "\U0010ffff"
WRITE = """
    REPLACE INTO items
    SELECT column1, column2, coalesce((SELECT value FROM items WHERE key = column1 AND +expires > column4), column3)
    FROM (VALUES {})
"""
"""Each row is a key, its expiry, its value, and the time beyond which an older value has to live to stay instead."""


class SqliteStore(Store):
    """A store in the one table of an SQLite file."""

    has_own_space = True

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._file = SqliteFile(path)

    @property
    def replacements(self) -> int:
        return self._file.replacements

    def check(self) -> None:
        self.close()  # A connection that has met a damaged file may not see that it is mended.
        self.used()

    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        return dict(self._select("key, value", keys))

    def write(self, *, add: Mapping[str, bytes] = {}, put: Mapping[str, bytes] = {}) -> dict[str, bytes]:
        now = time.time()
        rows = [(key, _expiry(key, now), value, now) for key, value in add.items()]
        rows += [(key, _expiry(key, now), value, math.inf) for key, value in put.items()]
        self._file.run(lambda db: _write(db, rows))
        return {**add, **dict(self._select("key, value", add))}

    def renew(self, keys: Collection[str]) -> None:
        now = time.time()
        by_expiry: dict[float, list[str]] = {}
        for key in keys:
            by_expiry.setdefault(_expiry(key, now), []).append(key)
        for expires, group in by_expiry.items():
            for step in batched(group, STEP_ROWS):
                self._file.query(f"UPDATE items SET expires = ? WHERE {LIVE} AND {_among(step)}", (expires, now, *step))

    def scan(self, prefix: str, start: str = "") -> Iterator[tuple[str, bytes]]:
        return chain.from_iterable(self._pages("key, value", prefix, start))

    def records(self, prefix: str) -> Iterator[Record]:
        return map(Record._make, chain.from_iterable(self._pages(RECORD, prefix)))

    def describe(self, keys: Collection[str]) -> list[Record]:
        return list(map(Record._make, self._select(RECORD, keys)))

    def count(self, prefix: str) -> int:
        query = f"SELECT count(*) FROM items WHERE key >= ? AND key < ? AND {LIVE}"
        ((found,),) = self._file.query(query, (prefix, prefix + LAST_CHARACTER, time.time()))
        return int(found)

    def delete(self, keys: Collection[str]) -> None:
        self._delete(self.describe(keys), expiring_by=math.inf)

    def tidy(self) -> None:
        now = time.time()
        while expired := self._file.query(f"SELECT {RECORD} FROM items WHERE expires <= ? LIMIT {PAGE}", (now,)):
            self._delete(map(Record._make, expired), expiring_by=now)
        if self._file.pragma("auto_vacuum") == INCREMENTAL:
            # The steps are counted first, since other writers may go on freeing pages for ever.
            for _ in range(0, self._file.pragma("freelist_count"), STEP_PAGES):
                self._file.run(lambda db: db.executescript(f"PRAGMA incremental_vacuum({STEP_PAGES})"), STEP_WAIT_S)
                self._end_step()
        if self._file.log_bytes() > EMPTY_LOG_BYTES:  # It may still hold what was deleted.
            self._empty_log(STEP_WAIT_S)

    def catch_up(self) -> None:
        if self._file.log_bytes() >= LOG_BYTES:
            with suppress(StoreError):  # Another process may be doing the same. If not, the next call tries again.
                self._empty_log(LOG_WAIT_S)

    def used(self) -> int:
        pages = self._file.pragma("page_count") - self._file.pragma("freelist_count")
        return pages * self._file.pragma("page_size")

    def close(self) -> None:
        self._file.close()

    def _select(self, columns: str, keys: Collection[str]) -> list[Any]:
        now = time.time()
        rows = []
        for page in batched(keys, PAGE):
            rows += self._file.query(f"SELECT {columns} FROM items WHERE {LIVE} AND {_among(page)}", (now, *page))
        return rows

    def _pages(self, columns: str, prefix: str, start: str = "") -> Iterator[list[Any]]:
        """The rows under a prefix. Each page is a read of its own, as the log cannot be emptied during one."""
        start = max(prefix, start)
        comparison = ">="
        while page := self._file.query(
            f"SELECT {columns} FROM items WHERE key {comparison} ? AND key < ? AND {LIVE} ORDER BY key LIMIT {PAGE}",
            (start, prefix + LAST_CHARACTER, time.time()),
        ):
            yield page
            start = page[-1][0]
            comparison = ">"

    def _delete(self, records: Iterable[Record], expiring_by: float) -> None:
        for step in _steps(records):
            self._file.query(
                f"DELETE FROM items WHERE +expires <= ? AND {_among(step)}", (expiring_by, *step), STEP_WAIT_S
            )
            self._end_step()

    def _end_step(self) -> None:
        time.sleep(GAP_S)
        self.catch_up()

    def _empty_log(self, wait_s: float) -> None:
        """Copy the write-ahead log into the file, and cut it to nothing."""
        self._file.run(_checkpoint, wait_s)
        # The first write to an empty log waits for the disk. This one changes nothing, and spares a request that.
        self._file.query(f"PRAGMA application_id = {APPLICATION}", (), wait_s)


def _expiry(key: str, now: float) -> float:
    return now + (lifetime(key) or math.inf)


def _among(keys: Sequence[str]) -> str:
    return f"key IN ({','.join('?' * len(keys))})"


def _write(db: sqlite3.Connection, rows: Sequence[Sequence[object]]) -> None:
    with db:
        if len(rows) > ROWS_PER_WRITE:
            db.execute("BEGIN IMMEDIATE")
        for batch in batched(rows, ROWS_PER_WRITE):
            db.execute(WRITE.format(",".join(["(?,?,?,?)"] * len(batch))), list(chain.from_iterable(batch)))


def _steps(records: Iterable[Record]) -> Iterator[list[str]]:
    """The keys of these records, in runs that are quick to delete. Every byte of a value is overwritten."""
    step: list[str] = []
    size = 0
    for record in records:
        step.append(record.key)
        size += record.size
        if size >= STEP_BYTES or len(step) >= STEP_ROWS:
            yield step
            step = []
            size = 0
    if step:
        yield step


def _checkpoint(db: sqlite3.Connection) -> None:
    """The passive checkpoint does the copying and keeps no writer out, so the other one has little left to do."""
    for mode in ("PASSIVE", "TRUNCATE"):
        ((blocked, _, _),) = db.execute(f"PRAGMA wal_checkpoint({mode})").fetchall()
        if blocked:
            raise Busy("another program keeps it busy, so what was deleted is not yet erased")
