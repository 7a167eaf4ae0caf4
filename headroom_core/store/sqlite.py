"""The default store: one SQLite file that only its owner can read."""

import math
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import batched
from pathlib import Path

from headroom_core.store.base import FORMAT, BadStore, Store, StoreError, check_format, lifetime

LOCK_WAIT_S = 0.5
BATCH = 500
APPLICATION = int.from_bytes(b"Hdrm")
IDENTITY = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
SCHEMA = f"""
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA application_id = {APPLICATION};
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, expires REAL NOT NULL, value BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS expiry ON items (expires);
    PRAGMA user_version = {FORMAT};
"""
UPSERT = "INSERT INTO items VALUES (:key, :expires, :value) ON CONFLICT DO UPDATE SET expires = :expires, value ="
UNDER_PREFIX = "FROM items WHERE key >= :prefix AND key < :prefix || char(0x10FFFF) AND +expires > :now"


class SqliteStore(Store):
    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def check(self) -> None:
        self.close()  # The file may have been replaced.
        self.used()

    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        with self._database() as db:
            return _select(db, keys)

    def write(self, *, add: Mapping[str, bytes] = {}, put: Mapping[str, bytes] = {}) -> dict[str, bytes]:
        now = time.time()

        def rows(items: Mapping[str, bytes]) -> Iterator[dict[str, object]]:
            for key, value in items.items():
                yield {"key": key, "expires": now + (lifetime(key) or math.inf), "value": value, "now": now}

        with self._database() as db, db:
            db.executemany(f"{UPSERT} iif(expires > :now, value, :value)", rows(add))
            db.executemany(f"{UPSERT} :value", rows(put))
            return _select(db, add)

    def renew(self, keys: Collection[str]) -> None:
        now = time.time()
        rows = [(now + (lifetime(key) or math.inf), key, now) for key in keys]
        with self._database() as db, db:
            db.executemany("UPDATE items SET expires = ? WHERE key = ? AND +expires > ?", rows)

    def scan(self, prefix: str, start: str = "") -> Iterator[tuple[str, bytes]]:
        query = f"SELECT key, value FROM items WHERE key >= ? AND key < ? AND +expires > ? ORDER BY key LIMIT {BATCH}"
        start = max(prefix, start)
        while True:
            with self._database() as db:
                page = db.execute(query, (start, prefix + "\U0010ffff", time.time())).fetchall()
            yield from page
            if len(page) < BATCH:
                return
            start = page[-1][0] + "\0"

    def sizes(self, prefix: str) -> list[tuple[str, int]]:
        query = f"SELECT key, 2 * length(key) + length(value) {UNDER_PREFIX} ORDER BY expires"
        with self._database() as db:
            return db.execute(query, {"prefix": prefix, "now": time.time()}).fetchall()

    def delete(self, keys: Collection[str]) -> None:
        for batch in batched(keys, BATCH):  # Short transactions, so that other writers get their turn.
            with self._database() as db, db:
                db.executemany("DELETE FROM items WHERE key = ?", [(key,) for key in batch])

    def tidy(self) -> None:
        expired = f"DELETE FROM items WHERE rowid IN (SELECT rowid FROM items WHERE expires <= ? LIMIT {BATCH})"
        while True:
            with self._database() as db:
                with db:
                    deleted = db.execute(expired, (time.time(),)).rowcount
                db.executescript(f"PRAGMA incremental_vacuum({BATCH})")
                if not deleted and not db.execute("PRAGMA freelist_count").fetchone()[0]:
                    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # The log still holds what was deleted.
                    return

    def used(self) -> int:
        with self._database() as db:
            return int(
                db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
            )

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        if not self._lock.acquire(timeout=2 * LOCK_WAIT_S):
            raise StoreError(f"The store {self.name} is busy.")
        try:
            self._connection = self._connection or self._connect()
            yield self._connection
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"The store {self.name} cannot be used: {error}.") from error
        finally:
            self._lock.release()

    def _connect(self) -> sqlite3.Connection:
        if self._path.exists() and not self._path.is_file():
            raise BadStore(f"The store {self.name} is not a file.")
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
        except OSError as error:
            raise BadStore(f"The store {self.name} cannot be created: {error.strerror}.") from error
        db = sqlite3.connect(self._path, timeout=LOCK_WAIT_S, check_same_thread=False, isolation_level="IMMEDIATE")
        try:
            application, found, tables = db.execute(IDENTITY).fetchone()
            if tables and application != APPLICATION:
                raise BadStore(f"The store {self.name} is a database of another program.")
            check_format(found, self.name)
            self._path.chmod(0o600)
            if not found:
                db.executescript(SCHEMA)
            # A commit survives our being killed without waiting for the disk; deleted secrets are overwritten.
            db.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
        except BaseException:
            db.close()
            raise
        return db


def _select(db: sqlite3.Connection, keys: Collection[str]) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for batch in batched(keys, BATCH):
        query = f"SELECT key, value FROM items WHERE +expires > ? AND key IN ({','.join('?' * len(batch))})"
        found.update(db.execute(query, (time.time(), *batch)))
    return found
