"""The connections to an SQLite store's file, which other threads and processes use too, and which a user may delete.

Each piece of work has a connection to itself, so a read waits for nothing: in WAL mode only writers exclude each other.
"""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from headroom_core.store.base import FORMAT, BadStore, StoreError, check_format

logger = logging.getLogger(__name__)

LOCK_WAIT_S = 0.5
RETRY_S = 0.0005
"""SQLite's own waiting backs off to 100 ms, and so would miss the gaps between another process's steps."""
LOG = "-wal"
LOG_INDEX = "-shm"
APPLICATION = int.from_bytes(b"Hdrm")
SCHEMA = f"""
    PRAGMA auto_vacuum = INCREMENTAL;
    BEGIN IMMEDIATE;
    PRAGMA application_id = {APPLICATION};
    CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, expires REAL NOT NULL, value BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS expiry ON items (expires);
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
SETTINGS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;      -- A commit survives our being killed, without waiting for the disk.
    PRAGMA wal_autocheckpoint = 8000; -- Pages. `Store.catch_up` comes long before that.
    PRAGMA secure_delete = ON;        -- What is deleted is overwritten.
    PRAGMA temp_store = MEMORY;       -- No value goes to a file elsewhere.
"""

type _Identity = tuple[int, int] | None
"""A file's device and inode; None if there is no file."""


class Busy(Exception):
    """Other connections are in the way, although SQLite has raised no error."""


@dataclass
class _Pool:
    """The idle connections to one file."""

    identity: _Identity
    companions: dict[Path, _Identity]
    idle: list[sqlite3.Connection] = field(default_factory=list)


class SqliteFile:
    """Runs SQL on whichever file is at a path."""

    def __init__(self, path: Path) -> None:
        self.replacements = 0
        self._path = path
        self._lock = threading.Lock()
        self._pool: _Pool | None = None

    def query(self, sql: str, parameters: Sequence[object] = (), wait_s: float = LOCK_WAIT_S) -> list[Any]:
        """The rows of one statement, which is a transaction of its own."""
        return self.run(lambda db: db.execute(sql, parameters).fetchall(), wait_s)

    def pragma(self, name: str) -> int:
        """The value of a numeric setting."""
        return self.run(lambda db: _pragma(db, name))

    def run[T](self, work: Callable[[sqlite3.Connection], T], wait_s: float = LOCK_WAIT_S) -> T:
        """Do work on a connection, again and again for as long as the file is locked and the time lasts."""
        deadline = time.monotonic() + wait_s
        while True:
            try:
                return self._run_once(work)
            except (Busy, sqlite3.Error, OSError) as error:
                if not _is_busy(error) or time.monotonic() >= deadline:
                    raise StoreError(f"The store {self._path} cannot be used: {error}.") from error
            time.sleep(RETRY_S)

    def log_bytes(self) -> int:
        """The size of the write-ahead log."""
        with suppress(OSError):
            return _beside(self._path, LOG).stat().st_size
        return 0

    def close(self) -> None:
        """Close the idle connections now, and the others when their work is done."""
        with self._lock:
            self._close_pool()

    def _run_once[T](self, work: Callable[[sqlite3.Connection], T]) -> T:
        pool, db = self._borrow()
        try:
            return work(db)
        finally:
            with self._lock:
                if pool is self._pool:
                    pool.idle.append(db)
                else:
                    db.close()

    def _borrow(self) -> tuple[_Pool, sqlite3.Connection]:
        with self._lock:
            if self._pool and self._pool.identity != _identity(self._path):
                self._leave_replaced_file(self._pool)
            if self._pool and self._pool.idle:
                return self._pool, self._pool.idle.pop()  # The one used last has the warmest cache.
            if not self._pool:
                _create(self._path)
            identity = _identity(self._path)
            db = _connect(self._path)
            if not self._pool:
                self._pool = _Pool(identity, _companions(self._path))
            return self._pool, db

    def _leave_replaced_file(self, pool: _Pool) -> None:
        logger.warning(
            "The store %s was deleted or replaced. Running conversations are written to it anew.", self._path
        )
        _remove_orphans(pool.companions)
        self._close_pool()
        self.replacements += 1

    def _close_pool(self) -> None:
        if self._pool:
            for db in self._pool.idle:
                db.close()
        self._pool = None


def _identity(path: Path) -> _Identity:
    try:
        status = os.stat(path)  # noqa: PTH116  # Every query asks, and `Path.stat` takes twice as long.
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


def _beside(path: Path, ending: str) -> Path:
    return Path(f"{path.resolve()}{ending}")


def _companions(path: Path) -> dict[Path, _Identity]:
    """A file's write-ahead log and the log's index, as they are now."""
    return {each: _identity(each) for each in (_beside(path, LOG), _beside(path, LOG_INDEX))}


def _remove_orphans(companions: dict[Path, _Identity]) -> None:
    """SQLite finds companions by name, so those of a deleted file would damage the next one."""
    for path, identity in companions.items():
        if identity and identity == _identity(path):
            path.unlink(missing_ok=True)


def _is_busy(error: Exception) -> bool:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, Busy) or primary_code == sqlite3.SQLITE_BUSY


def _create(path: Path) -> None:
    """Make an empty file that only its owner can read, unless there is a file."""
    companions = _companions(path)  # Those that another process makes from now on are not orphans.
    if path.is_file():
        return
    if path.exists() and not path.is_file():
        raise BadStore(f"The store {path} is not a file.")
    try:
        _remove_orphans(companions)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
    except OSError as error:
        raise BadStore(f"The store {path} cannot be created: {error.strerror}.") from error


def _connect(path: Path) -> sqlite3.Connection:
    """A connection to a store of ours, which is set up if the file is empty."""
    is_writable = os.access(path, os.W_OK)
    address = path.resolve().as_uri()
    if not is_writable:
        # On a read-only disk we can still replay, but SQLite cannot make the log that it would look into.
        address += "?mode=ro" if _beside(path, LOG_INDEX).exists() else "?immutable=1"
    db = sqlite3.connect(
        address, uri=True, timeout=0, check_same_thread=False, isolation_level=None, cached_statements=48
    )
    try:
        has_tables = db.execute("SELECT 1 FROM sqlite_master").fetchall()
        if has_tables and _pragma(db, "application_id") != APPLICATION:
            raise BadStore(f"The store {path} is a database of another program.")
        found = _pragma(db, "user_version")
        check_format(found, str(path))
        if not is_writable:
            return db
        path.chmod(0o600)
        if not found:
            db.executescript(SCHEMA)
        db.executescript(SETTINGS)
        _pragma(db, "user_version")  # The first read in WAL mode makes the log.
    except BaseException:
        db.close()
        raise
    return db


def _pragma(db: sqlite3.Connection, name: str) -> int:
    ((value,),) = db.execute(f"PRAGMA {name}").fetchall()
    return int(value)
