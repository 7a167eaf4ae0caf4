"""`user`, `gateway` when it cannot start, and `--user` on the commands that change the store."""

import signal

import pytest

from headroom_core.conversation import keys
from headroom_core.store import users
from headroom_core.store.base import Shelf
from headroom_mitm.team import tokens
from tests.support.gateway import Certificate
from tests.support.redis_groups import Cluster, Watched

URL = ["--url", "https://headroom.example"]


def paused(store):
    return [name for name, part in users.everyone(store).items() if part.get([keys.PAUSED])]


def test_a_token_is_replaced_only_by_revoking_it_which_also_ends_refreshes(headroom, store):
    first = headroom("user", "add", "ann", *URL).stdout.splitlines()[2]
    assert "first run: headroom user revoke ann" in headroom("user", "add", "ann", *URL, check=False).stderr
    headroom("user", "add", "bob@example.com", *URL)
    headroom("user", "revoke", "ann")
    assert headroom("user", "list").stdout == "ann              no token\nbob@example.com  active\n"
    assert paused(store) == ["ann"]
    second = headroom("user", "add", "ann", *URL).stdout.splitlines()[2]
    roster = tokens.Roster(store)
    roster.reload()
    assert [roster.admits(first), roster.admits(second), paused(store)] == [False, True, []]


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["user", "add", "a/b", *URL], "letters, digits"),
        (["user", "add", "ann", "--url", "http://headroom.example"], "https://"),
        (["user", "add", "ann", "--url", 'https://a"b'], "https://"),
        (["user", "revoke", "ann"], "No user 'ann'"),
        (["purge", "--user", "ann"], "no user 'ann'"),
        (["purge", "--user", ""], "no user ''"),
    ],
)
def test_a_bad_name_or_url_gets_a_hint_and_changes_nothing(headroom, store, arguments, hint):
    assert hint in headroom(*arguments, check=False).stderr
    assert not users.names(store)


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["--cert", "gateway-ca.pem"], "unencrypted key"),
        (["--provider", "https://api.anthropic.com"], "should look like"),
        (["--provider", "a=https://ann:hunter2@localhost"], "should look like"),
        (["--set", "mode=socks5"], "--provider"),
        (["--store", "redis://:hunter2@localhost/x"], "URL should"),
    ],
)
def test_a_gateway_that_is_set_up_wrongly_says_why(headroom, home, arguments, hint):
    done = headroom("gateway", "--cert", Certificate(home).file, *arguments, check=False)
    assert done.returncode == 1
    assert hint in done.stderr + done.stdout and "hunter2" not in done.stderr + done.stdout


def test_a_gateway_whose_port_is_taken_says_so(headroom, home, server):
    done = headroom("gateway", "--cert", Certificate(home).file, "--port", server.port, check=False)
    assert "address already in use" in done.stderr and "--mode" not in done.stderr + done.stdout


def test_a_pause_is_one_users_or_everyones_newcomers_included(headroom, store):
    for name in ("ann", "bob"):
        users.enrol(store, name)
    headroom("pause", "--user", "ann")
    assert paused(store) == ["ann"]
    headroom("pause")
    headroom("user", "add", "cy", *URL)
    headroom("resume", "--user", "bob")
    assert paused(store) == ["", "ann", "cy"]
    headroom("resume")
    assert not paused(store)


def test_purge_and_notes_are_one_users_and_purge_is_otherwise_everyones(headroom, store):
    for name in ("ann", "bob"):
        users.enrol(store, name)
    for part in users.everyone(store).values():
        part.write(put={keys.original("a"): b"Secret."})
    headroom("memory", "add", "--user", "bob", "--project", "shop", "Deploy on Fridays.")
    headroom("purge", "--user", "ann", "--notes")
    counts = [(part.count(Shelf.ORIGINALS), part.count(keys.NOTES)) for part in users.everyone(store).values()]
    assert counts == [(1, 0), (0, 0), (1, 1)]
    assert headroom("purge", "--notes").stdout.startswith("Deleted 0 audit texts, 2 originals, 1 note.")


@pytest.mark.parametrize("kind", ["one", "sentinel", "cluster"])
def test_the_operator_is_told_if_no_replica_has_a_change_of_tokens(headroom, home, started, need, kind):
    need("redis-server")
    if kind == "cluster":
        cluster = Cluster(home, started, replicas=True)
        url, replicas = cluster.url, cluster.nodes[3:]
    else:
        watched = Watched(home, started)
        direct = f"redis://:{watched.password}@127.0.0.1:{watched.master.port}"
        url, replicas = watched.url if kind == "sentinel" else direct, [watched.replica]
    assert not headroom("user", "add", "ann", *URL, "--store", url).stderr
    for replica in replicas:
        replica.process.send_signal(signal.SIGSTOP)
    assert "a failover could undo it" in headroom("user", "revoke", "ann", "--store", url).stderr
    if kind == "sentinel":
        watched.replica.kill()
    assert "a failover could undo it" in headroom("user", "add", "ann", *URL, "--store", url).stderr


def test_a_redis_without_replicas_brings_no_warning(headroom, redis):
    assert not headroom("user", "add", "ann", *URL, "--store", redis.url).stderr
