import sqlite3
from contextlib import closing

import pytest

from headroom_core.store import resilient, sqlite_file
from headroom_core.store.base import Shelf, StoreError
from headroom_core.store.resilient import ResilientStore
from tests.support.agent import Agent
from tests.support.outputs import build_log
from tests.support.provider import MARKER

A = f"{Shelf.LEDGER}a"
B = f"{Shelf.LEDGER}b"


@pytest.fixture
def guarded(store):
    store.write(put={A: b"stored"})
    return ResilientStore(store)


def failing(store, monkeypatch, times):
    """Make the next reads fail."""
    get = store.get
    failures = iter(range(times))

    def read(keys):
        if next(failures, None) is not None:
            raise StoreError("It is down.")
        return get(keys)

    monkeypatch.setattr(store, "get", read)


def test_while_writes_fail_reads_go_on_and_see_what_is_queued(guarded, store, caplog):
    with closing(sqlite3.connect(store.name)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        guarded.put_or_queue({B: b"first"})
        guarded.put_or_queue({B: b"queued"})
        assert guarded.down
        assert guarded.get([A, B]) == {A: b"stored", B: b"queued"}
    guarded.revive()
    assert not guarded.down
    assert store.get([B]) == {B: b"queued"}
    assert caplog.text.count("cannot be used") == guarded.outages == 1


def test_a_failed_read_is_unknown_and_a_patient_one_outlasts_a_short_outage(guarded, store, monkeypatch):
    failing(store, monkeypatch, 3)
    assert guarded.get([A]) is None
    assert guarded.get_patiently([A, B]) == {A: b"stored"}


def test_nothing_waits_for_a_store_that_has_long_been_down(guarded, store, monkeypatch):
    monkeypatch.setattr(resilient, "LONG_OUTAGE_S", 0)
    failing(store, monkeypatch, 1)
    assert guarded.get_patiently([A]) is None
    guarded.revive()
    assert guarded.get([A]) == {A: b"stored"}


def test_on_a_full_disk_old_edits_replay_and_new_results_stay_whole(link, provider, store, monkeypatch):
    agent = Agent(link)
    agent.run("pytest a", build_log(1))
    agent.run("pytest b", build_log(2))
    with monkeypatch.context() as patch:
        patch.setattr(sqlite_file, "SETTINGS", sqlite_file.SETTINGS + "PRAGMA max_page_count = 1;")
        store.close()
        agent.run("pytest c", build_log(3))
        assert link.engine.store.down
    link.engine.store.revive()
    link.restart()
    agent.step()
    assert [bool(MARKER.search(result)) for result in provider.last.results] == [True, False, True]
