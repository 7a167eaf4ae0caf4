"""One contract for every store, whole and as one user has it."""

import math
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cache

import pytest
from redis import Redis as Client

from headroom_core.store import base, open_store, users
from headroom_core.store.base import BadStore, Shelf, StoreError
from tests.support.processes import Redis, eventually
from tests.support.redis_groups import Cluster, Watched

A = f"{Shelf.LEDGER}a"
B = f"{Shelf.LEDGER}b"
C = f"{Shelf.LEDGER}c"
NOTE = f"{Shelf.KEPT}note"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """Gives the URL of a kind of store, whose servers are started once."""
    home = tmp_path_factory.mktemp("stores")
    with ExitStack() as stack:

        def started(process):
            stack.callback(process.kill)
            return process

        def unix():
            started(Redis(home, "--unixsocket", home / "r"))
            return f"unix://{home}/r"

        kinds = {
            "sqlite": lambda: f"sqlite://{home}/new folder/store.db",
            "redis": lambda: started(Redis(home)).url,
            "unix": unix,
            "sentinel": lambda: Watched(home, started).url,
            "cluster": lambda: Cluster(home, started).url,
        }
        yield cache(lambda kind: kinds[kind]())


@pytest.fixture(params=["sqlite", "redis", "unix", "sentinel", "cluster"])
def url(request, running, need):
    if request.param != "sqlite":
        need("redis-server")
    return running(request.param)


@pytest.fixture(params=["", "a{l}*/ice"], ids=["single", "named"])
def user(request):
    return request.param


@pytest.fixture
def store(url, user):
    with closing(users.of_user(open_store(url), user)) as opened:
        opened.check()
        yield opened
        for shelf in Shelf:
            opened.clear(shelf)


def test_in_add_the_first_write_wins_and_put_overwrites(store):
    assert store.write(add={A: b"1"}, put={B: b""}) == {A: b"1"}
    assert store.write(add={A: b"2", B: b"2"}) == {A: b"1", B: b""}
    store.write(put={A: b"\xff\0"})
    assert store.get([A, B, f"{Shelf.LEDGER}absent"]) == {A: b"\xff\0", B: b""}
    assert store.get([]) == {}


def test_racing_writers_agree(store, url, user):
    def race(number):
        with closing(users.of_user(open_store(url), user)) as own:
            return own.write(add={f"{A}{key}": b"%d" % number for key in range(50)})

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(race, range(8))
    assert others == [first] * 7


def test_a_prefix_is_text_and_not_a_pattern(store):
    store.write(put={f"{Shelf.KEPT}{key}": b"v" for key in ("a*%/2", "a*%/1", "ab%/1", "a*x/1")})
    assert [key for key, _ in store.scan(f"{Shelf.KEPT}a*%/")] == [f"{Shelf.KEPT}a*%/1", f"{Shelf.KEPT}a*%/2"]
    assert store.clear(f"{Shelf.KEPT}a*%/") == 2
    assert store.count(Shelf.KEPT) == 2


def test_a_scan_can_start_at_any_key(store):
    store.write(put={f"{A}{n}": b"v" for n in (1, 3, 5)} | {B: b"v"})
    assert [key for key, _ in store.scan(A, f"{A}3")] == [f"{A}3", f"{A}5"]
    assert [key for key, _ in store.scan(A, f"{A}4")] == [f"{A}5"]
    assert [key for key, _ in store.scan(B, A)] == [B]


def test_many_keys_at_once(store):
    items = {f"{A}{n:05}": b"%d" % n for n in range(2500)}
    assert store.write(add=items) == store.get(items) == dict(store.scan(A)) == items
    assert sorted(record.key for record in store.records(A)) == list(items)
    assert store.clear(A) == 2500
    assert not store.count(A)


def test_keys_expire_unless_they_are_written_again_or_renewed_and_notes_never_do(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(base.LIFETIMES, Shelf.LEDGER, 1)
        store.write(put={A: b"old", B: b"old", C: b"old", NOTE: b"kept"})
    store.write(add={B: b"new", NOTE: b"new"})
    store.renew([C, NOTE, f"{A}/absent"])
    eventually(lambda: not store.get([A]))
    store.renew([A])
    assert store.get([A, B, C, NOTE, f"{A}/absent"]) == {B: b"old", C: b"old", NOTE: b"kept"}
    assert store.count(Shelf.LEDGER) == 2
    assert store.write(add={A: b"new"}) == {A: b"new"}


def test_records_tell_size_and_age(store):
    store.write(put={A: bytes(10_000), NOTE: b""})
    (record,) = store.records(Shelf.LEDGER)
    assert record.key == A
    assert 10_000 < record.size < 10_500
    assert record.written == pytest.approx(time.time(), abs=60)
    assert record.expires - record.written == pytest.approx(30 * base.DAY)
    assert [(each.key, each.written) for each in store.describe([NOTE, B])] == [(NOTE, math.inf)]


@pytest.mark.parametrize("other", ["a", "a{l}*/ice}/kept", "a%7Bl%7D%2A%2Fice", "*", "-"])
def test_no_call_reaches_another_users_keys(store, url, other):
    store.write(put={A: b"mine", NOTE: b"mine"})
    with closing(users.of_user(open_store(url), other)) as theirs:
        assert not theirs.get([A, NOTE]) and not theirs.describe([A, NOTE])
        assert not [*theirs.scan(Shelf.LEDGER), *theirs.records(Shelf.KEPT)] and not theirs.count(Shelf.LEDGER)
        assert theirs.write(add={A: b"theirs"}, put={NOTE: b"theirs"}) == {A: b"theirs"}
        assert [theirs.clear(Shelf.LEDGER), theirs.clear(Shelf.KEPT)] == [1, 1]
    assert store.get([A, NOTE]) == {A: b"mine", NOTE: b"mine"}


def test_users_who_write_and_delete_at_random_each_find_what_a_dictionary_would_hold(url):
    rng = random.Random(1)
    pool = [f"{shelf}{number}" for shelf in Shelf for number in range(4)]
    with closing(open_store(url)) as whole:
        expected = {users.of_user(whole, name): {} for name in ("", "ann", "anna")}
        for step in range(300):
            store, held = rng.choice(list(expected.items()))
            added, put, deleted, renewed = (rng.sample(pool, rng.randrange(3)) for _ in range(4))
            value = b"%d" % step
            store.write(add=dict.fromkeys(added, value), put={key: value for key in put if key not in added})
            held |= {key: held.get(key, value) if key in added else value for key in added + put}
            store.delete(deleted)
            for key in deleted:
                held.pop(key, None)
            store.renew(renewed)
            shelf = rng.choice(list(Shelf))
            assert list(store.scan(shelf)) == sorted(item for item in held.items() if item[0].startswith(shelf))
            assert store.count(shelf) == sum(key.startswith(shelf) for key in held)
        for store in expected:
            store.delete(pool)


def test_it_says_how_much_it_holds(store):
    store.write(put={A: bytes(8_000_000)})
    assert store.used() > 8_000_000


def test_a_newer_format_is_refused_clearly(store, url, monkeypatch):
    monkeypatch.setattr(base, "FORMAT", base.FORMAT - 1)
    with closing(open_store(url)) as older, pytest.raises(BadStore, match="upgrade Headroom"):
        older.check()


@pytest.mark.parametrize(
    "url",
    [
        *["mysql://u:hunter2@h", "redis://:hunter2@h:port", "redis://:hunter2@h/x", "sqlite://", "a.db"],
        *["redis+sentinel://:hunter2@h", "redis+sentinel://:hunter2@h,/s", "redis+sentinel://:hunter2@h/s?x=1"],
        *["redis+cluster://:hunter2@h/1", "redis+cluster://:hunter2@h:x", "redis+cluster://:hunter2@h?x=1"],
    ],
)
def test_a_bad_url_gets_one_sentence_without_its_password(url):
    with pytest.raises(BadStore, match=r"URL should") as raised:
        open_store(url)
    assert "hunter2" not in str(raised.value)


def test_a_redis_that_is_out_of_memory_can_still_be_purged(redis):
    with closing(open_store(redis.url)) as store:
        store.check()
        store.write(put={A: bytes(3_000_000)})
        with Client.from_url(redis.url) as client:
            client.config_set("maxmemory", 2_500_000)
        with pytest.raises(StoreError):
            store.write(put={B: b""})
        store.check()
        assert store.clear(Shelf.LEDGER) == 1
