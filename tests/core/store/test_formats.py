"""A store of each released format opens, whole. Beside each are its conversations' next requests, and what was sent."""

from contextlib import closing

import pytest

from headroom_core.conversation import keys
from headroom_core.conversation.usage_records import manifests
from headroom_core.memory import notes
from headroom_core.store import open_store
from headroom_core.store.base import FORMAT, Shelf
from tests.core.store.support import released, sent_for
from tests.support.links import InProcess


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_conversations_go_on_and_originals_usage_and_notes_are_there(number, tmp_path, provider):
    requests = released(number, tmp_path / "store.db")
    with closing(open_store(f"sqlite://{tmp_path}/store.db")) as store:
        assert sum(line.action == "shortened" for each in manifests(store) for line in each.lines) == 4
        assert any(value.startswith(b"tests/test_") for _, value in store.scan(Shelf.ORIGINALS))
        (note,) = notes.decode(store.scan(keys.notes_of("shop")))
        assert note.text == "Deploys go through staging."
        link = InProcess(provider, store, paused=True)
        for request in requests:
            assert sent_for(link, request) == request["sent"] != request["body"]
