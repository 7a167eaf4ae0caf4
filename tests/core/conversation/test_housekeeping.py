import secrets
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from redis import Redis as Client

from headroom_core.conversation import housekeeping, keys
from headroom_core.store import open_store, users
from headroom_core.store.base import DAY, LIFETIMES, Shelf
from tests.core.store.support import age, on_disk, released, sent_for
from tests.support.agent import Agent
from tests.support.dialects import ANTHROPIC, RESPONSES
from tests.support.links import InProcess
from tests.support.outputs import build_log
from tests.support.processes import eventually
from tests.support.provider import MARKER

MB = 1 << 20
EVERYTHING = [Shelf.LEDGER, Shelf.ORIGINALS]


@pytest.fixture(params=["sqlite", "redis"])
def store(request, home):
    url = request.getfixturevalue("redis").url if request.param == "redis" else ""
    with closing(open_store(url)) as opened:
        opened.check()
        yield opened


only_sqlite = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


def held(store):
    return {record.key for shelf in EVERYTHING for record in store.records(shelf)}


def heavy(store, megabytes=1):
    """A conversation that is little but its weight. Returns its keys."""
    name = secrets.token_hex(12)
    items = {keys.terms(name): b"{}", keys.entry(name, "a"): bytes(megabytes * MB)}
    store.write(put=items)
    return set(items)


def begun(link, seed, dialect=ANTHROPIC):
    """A conversation with a shortened result."""
    agent = Agent(link, dialect, held=dialect is RESPONSES)
    agent.run("pytest", build_log(seed))
    agent.step()
    agent.say("Go on.")
    return agent


def keep_under(store, megabytes):
    return housekeeping.keep_under(store, int(megabytes * MB), time.time())


def test_under_its_cap_nothing_goes(store):
    kept = heavy(store)
    age(store, DAY)
    keep_under(store, 5)
    assert held(store) == kept


def test_the_cap_is_for_all_users_together_and_the_oldest_goes_whoever_has_it(store):
    ann, bob = (users.of_user(store, name) for name in ("ann", "bob"))
    users.enrol(store, "ann")
    users.enrol(store, "bob")
    heavy(ann, 2)
    heavy(store, 2)
    age(store, DAY)
    kept = [heavy(each, 2) for each in (ann, bob)]
    age(store, DAY)
    keep_under(store, 6)
    assert [held(ann), held(bob), held(store)] == [*kept, set()]


@pytest.mark.parametrize("dialect", [ANTHROPIC, RESPONSES])
def test_the_least_recently_used_conversation_goes_whole_and_an_older_one_in_use_stays_whole(store, link, dialect):
    in_use = begun(link, 1, dialect)
    early_fork = in_use.fork()
    its_keys = held(store)
    age(store, DAY)
    begun(link, 2, dialect)
    idle = held(store) - its_keys
    age(store, DAY)
    idle |= heavy(store, 3)
    age(store, DAY)
    in_use.step()
    age(store, DAY)
    # These are nobody's, and go by their own age.
    ownerless = {key for key, value in store.scan(keys.ANCHORS) if not value}
    ownerless |= {key for key, _ in store.scan(keys.dispatch("", ""))}
    expected = held(store) - idle - ownerless

    keep_under(store, 2.5)

    assert held(store) - ownerless == expected
    link.restart()
    assert early_fork.retrieve() == build_log(1)
    assert MARKER.search(link.provider.last.results[0])


def test_no_more_goes_than_has_to(store):
    conversations = []
    for _ in range(10):
        conversations.append(heavy(store))
        age(store, DAY)
    keep_under(store, 8.2)
    assert held(store) == set().union(*conversations[3:])


@only_sqlite
def test_a_file_of_small_records_ends_up_under_its_cap(store):
    for _ in range(20):
        checkpoint = keys.new_checkpoint(secrets.token_hex(12))
        store.write(put={keys.anchor(checkpoint, n): checkpoint.encode() for n in range(1000)})
        age(store, DAY)
    keep_under(store, 1)
    assert MB / 2 < Path(store.name).stat().st_size <= MB


def test_an_original_stays_while_any_conversation_that_has_it_does(store, link):
    begun(link, 1)
    sharing = begun(link, 1, RESPONSES)
    age(store, DAY)
    heavy(store, 3)
    age(store, DAY)
    sharing.step()
    sharing.say("More.")
    keep_under(store, 2.5)
    link.restart()
    assert sharing.retrieve() == build_log(1)


def test_conversations_in_use_may_take_twice_the_cap_and_no_more(store):
    conversations = []
    for _ in range(5):
        conversations.append(heavy(store))
        age(store, 60)
    keep_under(store, 3)
    assert held(store) >= set().union(*conversations)
    keep_under(store, 1.7)
    assert [each <= held(store) for each in conversations] == [False, False, True, True, True]


def test_usage_outlasts_conversations_up_to_its_share_and_notes_outlast_all(store):
    usage = []
    for day in range(4):
        usage.append(keys.new_usage(day))
        store.write(put={usage[-1]: bytes(MB // 2), f"{keys.NOTES}{day}": b"note"})
        age(store, DAY)
    heavy(store, 9)
    age(store, DAY)
    keep_under(store, 10)
    assert not held(store)
    assert [key for key, _ in store.scan(Shelf.USAGE)] == usage
    heavy(store, 3)
    keep_under(store, 4.8)
    assert [key for key, _ in store.scan(Shelf.USAGE)] == usage[2:]
    assert store.count(keys.NOTES) == 4


def test_a_conversation_that_is_resumed_during_the_eviction_is_spared(store, link, monkeypatch):
    agent = begun(link, 1)
    age(store, DAY)
    gone = heavy(store, 3)
    age(store, DAY)
    delete = housekeeping._delete

    def resume_and_delete(*arguments):
        time.sleep(0.01)  # Redis tells times to the millisecond.
        agent.step()
        return delete(*arguments)

    monkeypatch.setattr(housekeeping, "_delete", resume_and_delete)
    keep_under(store, 2.5)
    assert not held(store) & gone
    link.restart()
    agent.say("More.")
    agent.step()
    assert MARKER.search(link.provider.last.results[0])


def test_eviction_is_left_to_the_proxy_that_has_begun_it_unless_that_has_died(store):
    kept = heavy(store, 3)
    age(store, DAY)
    store.write(put={keys.EVICTION: b"another"})
    keep_under(store, 1)
    assert held(store) > kept
    age(store, housekeeping.CLAIM_LAPSES_S + 1)
    keep_under(store, 1)
    assert not held(store)


@only_sqlite
def test_a_long_eviction_keeps_its_claim(store, monkeypatch):
    def evict_slowly(*_):
        (first,) = store.describe([keys.EVICTION])
        eventually(lambda: store.describe([keys.EVICTION])[0].written > first.written)

    monkeypatch.setattr(housekeeping, "CLAIM_RENEWAL_S", 0.01)
    monkeypatch.setattr(housekeeping, "_evict", evict_slowly)
    kept = heavy(store, 3)
    assert not keep_under(store, 1)
    assert held(store) == kept


@pytest.mark.parametrize("store", ["redis"], indirect=True)
def test_what_other_programs_keep_in_redis_does_not_count(store):
    kept = heavy(store)
    age(store, DAY)
    with Client.from_url(store.name) as client:
        client.set("shop", bytes(10 * MB))
    keep_under(store, 5)
    assert held(store) >= kept


def test_a_released_store_is_evicted_by_conversation_too(tmp_path, provider):
    in_use, *idle = released(1, tmp_path / "store.db")
    with closing(sqlite3.connect(tmp_path / "store.db")) as db, db:
        for shelf in EVERYTHING:
            db.execute("UPDATE items SET expires = ? WHERE key GLOB ?", (time.time() + LIFETIMES[shelf], f"{shelf}*"))
    with closing(open_store(f"sqlite://{tmp_path}/store.db")) as store:
        age(store, DAY)
        heavy(store, 3)
        age(store, DAY)
        link = InProcess(provider, store, paused=True)
        sent_for(link, in_use)
        name = link.exchange.manifest.conversation.encode()
        checkpoints = {key for key, value in store.scan(keys.LOOSE_CHECKPOINTS) if name in value}
        anchors = {key for key, value in store.scan(keys.ANCHORS) if value.decode() in checkpoints}

        keep_under(store, 2)

        assert {key for key, _ in store.scan(keys.LOOSE_CHECKPOINTS)} == checkpoints != set()
        assert {key for key, _ in store.scan(keys.ANCHORS)} == anchors != set()
        link.restart(paused=True)
        assert sent_for(link, in_use) == in_use["sent"]
        assert [sent_for(link, request) for request in idle] == [request["body"] for request in idle]


def test_purging_by_age_goes_by_a_conversation_s_last_use(store, link):
    in_use = begun(link, 1)
    begun(link, 2)
    age(store, 3 * DAY)
    in_use.step()
    age(store, DAY)
    housekeeping.purge(store, [Shelf.ORIGINALS], time.time(), 2 * DAY)
    assert [value.decode() for key, value in store.scan(Shelf.ORIGINALS) if keys.original_in(key)] == [build_log(1)]
    assert store.count(keys.AUDITS) == 1
    housekeeping.purge(store, EVERYTHING, time.time(), 2 * DAY)
    assert {keys.conversation_in(key) for key in held(store)} == {"", link.manifest.conversation}
    link.restart()
    in_use.say("More.")
    in_use.step()
    assert MARKER.search(link.provider.last.results[0])


@only_sqlite
def test_a_purged_secret_is_not_written_back_but_what_a_request_still_holds_is(store, link, provider):
    agent = begun(link, 1)
    rewound = list(agent.history)
    agent.run("./deploy.sh", f"KEY=dummy0planted0secret\n{build_log(2)}")
    agent.step()
    agent.history = rewound
    housekeeping.purge(store, EVERYTHING, time.time())
    agent.step()
    assert not on_disk(store, b"dummy0planted0secret")
    before = provider.last
    link.restart()
    agent.say("More.")
    agent.step()
    assert provider.last.extends(before)
