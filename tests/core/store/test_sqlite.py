import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from headroom_core.store import open_store
from headroom_core.store.base import BadStore, Shelf


def test_only_its_owner_can_read_the_default_store(store, home):
    store.write(put={f"{Shelf.ORIGINALS}a": b"secret"})
    folder = Path(store.name).parent
    assert folder.is_relative_to(home)
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_what_is_purged_is_gone_from_the_disk(store):
    store.write(put={f"{Shelf.ORIGINALS}a": b"hunter2" * 1000})
    store.clear(Shelf.ORIGINALS)
    assert not any(b"hunter2" in path.read_bytes() for path in Path(store.name).parent.iterdir())


def test_a_database_of_something_else_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.execute("CREATE TABLE items (name TEXT)")
    before = (tmp_path / "shop.db").read_bytes(), (tmp_path / "shop.db").stat().st_mode
    with pytest.raises(BadStore, match="another program"):
        open_store(f"sqlite://{tmp_path}/shop.db").check()
    assert ((tmp_path / "shop.db").read_bytes(), (tmp_path / "shop.db").stat().st_mode) == before
