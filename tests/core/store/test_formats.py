"""A store of each released format opens, whole. Beside each are its conversations' next requests, and what was sent."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from headroom_core import keys, manifests
from headroom_core.memory import notes
from headroom_core.store import open_store
from headroom_core.store.base import FORMAT, Shelf
from tests.support.links import InProcess

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_conversations_go_on_and_originals_usage_and_notes_are_there(number, tmp_path, provider):
    with closing(sqlite3.connect(tmp_path / "store.db")) as db:
        db.executescript((FIXTURES / f"format-{number}.sql").read_text("utf-8"))
    with closing(open_store(f"sqlite://{tmp_path}/store.db")) as store:
        assert sum(line.action == "shortened" for each in manifests(store) for line in each.lines) == 4
        assert any(value.startswith(b"tests/test_") for _, value in store.scan(Shelf.ORIGINALS))
        assert [note.text for note in notes.decode(store.scan(keys.notes_of("shop")))] == [
            "Deploys go through staging."
        ]
        link = InProcess(provider, store, paused=True)
        for request in map(json.loads, (FIXTURES / f"format-{number}.jsonl").read_text("utf-8").splitlines()):
            exchange = link.prepare(request["path"], request["headers"], json.dumps(request["body"]).encode())
            assert json.loads(exchange.body) == request["sent"] != request["body"]
