"""What is particular to Redis: its indexes, and its failovers."""

from contextlib import closing, suppress

import pytest
from redis import Redis as Client

from headroom_core.store import base, open_store, users
from headroom_core.store.base import BadStore, Shelf, StoreError
from tests.support.processes import Redis, eventually
from tests.support.redis_groups import SERVICE, Cluster, Watched

KEY = f"{Shelf.LEDGER}a"


@pytest.fixture(autouse=True)
def redis_server(need):
    need("redis-server")


def takes_writes(store):
    with suppress(StoreError):
        return store.write(add={f"{KEY}/later": b"later"})
    return None


def test_a_users_keys_are_listed_without_going_through_everyones(redis):
    with closing(users.of_user(open_store(redis.url), "ann")) as store, Client.from_url(redis.url) as client:
        store.write(put={KEY: b"1"})
        assert list(store.scan(Shelf.LEDGER)) == [(KEY, b"1")]
        assert "cmdstat_scan" not in client.info("commandstats")


def test_an_index_keeps_nothing_that_has_expired_or_been_deleted(redis, monkeypatch):
    with closing(users.of_user(open_store(redis.url), "ann")) as store, Client.from_url(redis.url) as client:
        with monkeypatch.context() as patch:
            patch.setitem(base.LIFETIMES, Shelf.LEDGER, 1)
            store.write(put={f"{KEY}/brief": b"1"})
        store.write(put={KEY: b"1"})
        eventually(lambda: not store.get([f"{KEY}/brief"]))
        store.renew([KEY])
        store.delete([KEY])
        assert not client.keys()


def test_a_cluster_that_is_taken_for_one_server_is_refused(home, started):
    for node in Cluster(home, started).nodes:
        with closing(open_store(node.url)) as store, pytest.raises(BadStore, match=r"redis\+cluster://"):
            store.check()


def test_a_login_that_may_use_only_our_keys_and_no_dangerous_command_will_do(redis):
    with Client.from_url(redis.url) as client:
        client.execute_command("ACL SETUSER proxy on >hunter2 ~headroom:* +@all -@dangerous")
    with closing(users.of_user(open_store(redis.url.replace("//", "//proxy:hunter2@")), "ann")) as store:
        store.check()
        assert takes_writes(store)


def test_a_wrong_password_is_refused_and_not_shown(home, started):
    url = Watched(home, started).url.replace("hunter2", "hunter3")
    with closing(open_store(url)) as store, pytest.raises(BadStore, match="password") as raised:
        store.check()
    assert "hunter" not in str(raised.value)


def test_the_url_can_be_in_a_file_as_an_editor_saves_it(home, redis):
    (home / "url").write_bytes(f"\ufeff{redis.url}\r\n".encode())
    assert open_store(f"@{home}/url").name == redis.url
    with pytest.raises(BadStore, match="cannot be read"):
        open_store(f"@{home}/absent")


def test_a_connection_to_a_demoted_server_is_given_up(home, redis, started):
    other = started(Redis(home))
    with closing(open_store(redis.url)) as store, Client.from_url(redis.url) as client:
        store.check()
        client.replicaof("127.0.0.1", other.port)
        with pytest.raises(StoreError, match="read only"):
            store.write(put={KEY: b"1"})
        eventually(lambda: len(client.client_list()) == 1)


def test_it_follows_sentinel_when_the_master_dies(home, started):
    group = Watched(home, started)
    with closing(open_store(group.url)) as store:
        store.check()
        store.write(put={KEY: b"1"})
        group.settle()
        group.master.kill()
        eventually(lambda: takes_writes(store))
        assert store.get([KEY]) == {KEY: b"1"}


def test_it_leaves_a_master_that_still_takes_writes_after_a_planned_failover(home, started):
    group = Watched(home, started)
    with closing(open_store(group.url)) as store, Client(port=group.sentinels[0].port) as sentinel:
        store.check()
        eventually(lambda: sentinel.sentinel_slaves(SERVICE)[0]["master-link-status"] == "ok")
        sentinel.execute_command("SENTINEL FAILOVER", SERVICE)
        eventually(lambda: group.has_failed_over)
        store.catch_up()
        store.write(put={KEY: b"1"})
        assert store.replacements == 1
    with Client(port=group.replica.port, password=group.password) as promoted:
        assert promoted.get(f"headroom:{KEY}") == b"1"


def test_it_follows_a_cluster_when_a_master_dies(home, started):
    cluster = Cluster(home, started, replicas=True)
    with closing(open_store(cluster.url)) as whole:
        stores = [users.of_user(whole, f"user{number}") for number in range(12)]
        for store in stores:
            store.write(put={KEY: b"1"})
        with Client(port=cluster.nodes[0].port) as dying, Client(port=cluster.nodes[3].port) as replica:
            assert 0 < dying.dbsize() < 2 * len(stores)
            eventually(lambda: replica.dbsize() == dying.dbsize())
        cluster.nodes[0].kill()
        for store in stores:
            eventually(lambda store=store: takes_writes(store))
            assert [record.key for record in store.describe([KEY])] == [KEY]
        assert whole.used() and not whole.count(Shelf.LEDGER)
