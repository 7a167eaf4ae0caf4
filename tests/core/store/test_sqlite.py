import re
import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from headroom_core.store import open_store, sqlite, sqlite_file
from headroom_core.store.base import DAY, BadStore, Shelf, StoreError
from tests.core.store.support import age, on_disk, released

A = f"{Shelf.ORIGINALS}a"
B = f"{Shelf.ORIGINALS}b"


def originals(count, size):
    return {f"{A}{n}": bytes(size) for n in range(count)}


@pytest.fixture
def on_connect(monkeypatch):
    """Takes a function, which is then called with each new connection."""
    connect = sqlite_file._connect

    def install(function):
        def connected(path):
            db = connect(path)
            function(db)
            return db

        monkeypatch.setattr(sqlite_file, "_connect", connected)

    return install


def test_only_its_owner_can_read_the_default_store(store, home):
    store.write(put={A: b"secret"})
    folder = Path(store.name).parent
    assert folder.is_relative_to(home)
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("repeats", [1, 1000])
def test_what_is_deleted_or_has_expired_is_gone_from_the_disk(store, repeats):
    store.write(put={A: b"hunter2" * repeats, f"{Shelf.LEDGER}a": b"swordfish" * repeats})
    store.clear(Shelf.ORIGINALS)
    assert not on_disk(store, b"hunter2")
    assert on_disk(store, b"swordfish")
    age(store, 31 * DAY)
    store.tidy()
    assert not on_disk(store, b"swordfish")


def test_it_says_so_if_a_reader_keeps_what_is_deleted_on_the_disk(store, monkeypatch):
    monkeypatch.setattr(sqlite, "STEP_WAIT_S", 0.05)
    store.write(put={A: b"hunter2"})
    with closing(sqlite3.connect(store.name)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM items")
        with pytest.raises(StoreError, match="not yet erased"):
            store.clear(Shelf.ORIGINALS)


def test_a_database_of_something_else_is_left_alone(tmp_path):
    path = tmp_path / "shop.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE items (name TEXT)")
    content = path.read_bytes()
    mode = path.stat().st_mode
    with pytest.raises(BadStore, match="another program"):
        open_store(f"sqlite://{path}").check()
    assert path.read_bytes() == content
    assert path.stat().st_mode == mode


def test_many_can_set_up_one_new_store_at_once(tmp_path):
    def first_write(number):
        with closing(open_store(f"sqlite://{tmp_path}/store.db")) as own:
            own.write(put={f"{A}{number}": b""})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(first_write, range(8)))
    with closing(open_store(f"sqlite://{tmp_path}/store.db")) as store:
        assert store.count(A) == 8


def test_a_read_does_not_wait_for_a_write_that_is_under_way(store):
    store.write(put={A: b"old"})

    def write_and_read(db):
        with db:
            db.executescript("BEGIN IMMEDIATE; UPDATE items SET value = 'new'")
            return store.get([A])

    assert store._file.run(write_and_read) == {A: b"old"}


def test_a_write_of_many_keys_is_all_or_nothing(store, on_connect):
    on_connect(lambda db: db.execute("PRAGMA max_page_count = 300").fetchall())
    with pytest.raises(StoreError, match="full"):
        store.write(put=originals(2000, 1000))
    assert not store.count(A)
    assert store.write(add={B: b"small"}) == {B: b"small"}


def test_deleting_goes_in_short_steps_and_gives_the_space_back(store, on_connect):
    statements = []
    on_connect(lambda db: db.set_trace_callback(statements.append))
    store.write(put=originals(12, 500_000))
    store.write(put={f"{B}{n}": b"" for n in range(1000)})
    store.clear(Shelf.ORIGINALS)
    steps = [statement for statement in statements if statement.startswith("DELETE")]
    assert max(step.count(A) for step in steps) == 3
    assert max(step.count(B) for step in steps) == sqlite.STEP_ROWS
    assert Path(store.name).stat().st_size < 100_000


def test_a_file_without_auto_vacuum_is_tidied_and_reuses_its_space(tmp_path):
    released(1, tmp_path / "store.db")
    with closing(open_store(f"sqlite://{tmp_path}/store.db")) as store:
        for _ in range(3):
            store.write(put=originals(10, 100_000))
            store.clear(A)
            assert store.used() < 200_000
        assert 1_000_000 < Path(store.name).stat().st_size < 1_300_000


def test_writes_leave_the_checkpoint_to_catch_up(store):
    path = Path(store.name)
    for _ in range(5):
        store.write(put=originals(2, 1_000_000))
    assert path.stat().st_size < 100_000
    store.catch_up()
    assert path.stat().st_size > 2_000_000
    assert Path(f"{path}-wal").stat().st_size <= sqlite.EMPTY_LOG_BYTES


@pytest.mark.parametrize("pattern", ["store.db", "store.db*"])
@pytest.mark.parametrize("newcomer_first", [False, True])
def test_a_deleted_file_is_made_again_and_shared(store, caplog, pattern, newcomer_first):
    store.write(put=originals(50, 5000))
    for path in Path(store.name).parent.glob(pattern):
        path.unlink()
    with closing(open_store()) as newcomer:
        first, second = (newcomer, store) if newcomer_first else (store, newcomer)
        first.write(put={A: b"first"})
        second.write(put={B: b"second"})
        assert dict(first.scan(Shelf.ORIGINALS)) == {A: b"first", B: b"second"}
    assert store.replacements == 1
    assert caplog.text.count("deleted or replaced") == 1


def test_a_deleted_folder_is_made_again(store):
    store.write(put={A: b""})
    shutil.rmtree(Path(store.name).parent)
    assert store.write(add={A: b"new"}) == {A: b"new"}
    assert Path(store.name).is_file()


def test_a_file_that_is_moved_into_its_place_is_used_unharmed(store, home):
    with closing(open_store(f"sqlite://{home}/backup.db")) as backup:
        backup.write(put={B: b"restored"})
    store.write(put=originals(50, 5000))
    (home / "backup.db").replace(store.name)
    assert dict(store.scan(Shelf.ORIGINALS)) == {B: b"restored"}


def test_its_sql_needs_no_recent_sqlite(store, on_connect):
    statements = []

    def as_an_old_sqlite(db):
        db.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
        db.set_trace_callback(statements.append)

    on_connect(as_an_old_sqlite)
    items = originals(1500, 1)
    assert store.write(add=items) == store.get(items) == items
    store.renew(items)
    assert store.used()
    assert store.clear(A) == 1500
    assert not re.search(r"ON CONFLICT|RETURNING|iif\(|pragma_|unixepoch|sqlite_schema", "\n".join(statements))
