"""Promise 4: a fault of ours costs savings, never the request, and never promise 1."""

import json
import logging
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from redis import Redis

from headroom_core.compress import gates
from headroom_core.compress.context import Outcome
from headroom_core.conversation import keys
from headroom_core.read.request import MAX_BODY_BYTES
from headroom_core.stages import admission
from headroom_core.store import open_store
from headroom_core.store.base import Shelf, StoreError
from headroom_core.store.sqlite import SqliteStore
from tests.support.agent import Agent, Rejected
from tests.support.dialects import CHAT
from tests.support.links import InProcess
from tests.support.outputs import build_log, records
from tests.support.provider import MARKER, Turn


def shortened(provider):
    return [bool(MARKER.search(result)) for result in provider.last.results]


def under_way(link, **options):
    """One result has gone out shortened, and a second waits."""
    agent = Agent(link, **options)
    agent.run("pytest a", build_log(1))
    agent.run("pytest b", build_log(2))
    return agent


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"", "no history in the body"),
        (b'{"messages":[{"role":"user"', "not JSON"),
        (b'{"messages":[{"role":"user","content":"\xff"}]}', "not JSON"),
        (b'{"messages":"hello"}', "no history in the body"),
        (b'{"messages":[],"messages":[{"role":"user"}]}', "repeated JSON key"),
        (b'{"messages":[],"context_management":{"edits":[1]}}', "unknown form of request"),
        (b'{"messages":%s}' % (b"[" * 200_000 + b"]" * 200_000), "JSON nested too deeply"),
        (b" " * (MAX_BODY_BYTES + 1), "body too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_that_cannot_be_read_goes_through_untouched_with_a_reason(link, body, reason):
    exchange = link.prepare("/v1/messages", {}, body)
    assert exchange.body is body
    assert exchange.manifest.untouched == reason


def test_a_signed_body_is_never_edited(link, provider):
    agent = Agent(link, cli=False)
    agent.headers["authorization"] = "AWS4-HMAC-SHA256 Credential=dummy"
    agent.run("curl items", records())
    sent = agent.request()[2]
    agent.step()
    assert (provider.last.raw, link.manifest.untouched) == (sent, "signed body")


def test_half_a_surrogate_pair_stops_neither_replay_nor_other_edits(link, provider):
    agent = under_way(link)
    agent.run("pytest c", build_log(3) + "\ud83d")
    agent.run("pytest d", build_log(4))
    agent.step()
    assert shortened(provider) == [True, True, False, True]
    assert b"\\ud83d" in provider.last.raw


def test_an_internal_error_sends_the_request_untouched_and_logs_none_of_it(provider, store, monkeypatch, caplog):
    def broken(store, ledger, request, *_):
        raise RuntimeError(request.body)

    monkeypatch.setattr(admission, "admit", broken)
    link = InProcess(provider, store)
    Agent(link, prompt="A secret.").step()
    assert link.manifest.untouched == "internal error"
    assert "RuntimeError" in caplog.text and "secret" not in caplog.text


def test_a_changed_compressor_changes_only_new_results(link, provider, monkeypatch):
    agent = under_way(link)
    monkeypatch.setattr(gates.Compressor, "shorten", lambda *_: Outcome("Another view."))
    link.restart()
    agent.step()
    assert MARKER.search(provider.last.results[0]) and provider.last.results[1] == "Another view."


def test_past_the_time_budget_results_go_out_whole_and_stay_so(link, provider):
    agent = under_way(link)
    link.restart(time_budget_ms=0)
    agent.run("pytest c", build_log(3))
    assert link.manifest.lines[0].reason == "time budget"
    link.restart()
    agent.step()
    assert shortened(provider) == [True, False, True]


@pytest.mark.parametrize("status", [400, 403])
def test_after_a_rejection_the_retry_has_no_new_edits_but_all_accepted_ones(link, provider, status):
    agent = under_way(link)
    with pytest.raises(Rejected) as raised:
        agent.step(Turn(status=status, error="Unexpected content."))
    assert (raised.value.status, shortened(provider)) == (status, [True, True])
    assert "rejected" in link.manifest.warnings[0]
    link.restart()
    agent.run("pytest c", build_log(3))
    agent.step()
    assert shortened(provider) == [True, False, True]


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, "prompt is too long"),
        (400, "Your credit balance is too low."),
        (429, "Slow down."),
        (529, "Overloaded."),
    ],
)
def test_other_errors_leave_the_edits_standing(link, provider, status, error):
    agent = under_way(link)
    with pytest.raises(Rejected):
        agent.step(Turn(status=status, error=error))
    agent.step()
    assert shortened(provider) == [True, True]


def test_an_edit_that_was_once_accepted_is_never_withdrawn(link, provider):
    agent = under_way(link)
    fork = agent.fork()
    agent.step(Turn("Fine."))
    with pytest.raises(Rejected):
        fork.step(Turn(status=400))
    agent.say("Go on.")
    agent.step()
    assert shortened(provider) == [True, True]


def test_a_rejection_is_honoured_by_the_other_proxy_that_gets_the_retry(link, provider, store):
    other = InProcess(provider, store)
    agent = under_way(link)
    for agent.link, status in ((link, 529), (other, 400)):
        with pytest.raises(Rejected):
            agent.step(Turn(status=status))
    agent.link = link
    agent.step()
    assert shortened(provider) == [True, False]


def test_a_provider_that_refuses_our_tool_gets_the_clients_own_bytes_on_the_retry(link, provider):
    agent = Agent(link, CHAT)
    with pytest.raises(Rejected):
        agent.step(Turn(status=400))
    sent = agent.request()[2]
    agent.step()
    assert provider.last.raw == sent


def test_a_provider_that_refuses_cache_markers_gets_no_more(link, provider):
    agent = Agent(link, cli=False)
    agent.run("ls", "a")
    with pytest.raises(Rejected):
        agent.step(Turn(status=400))
    assert b"cache_control" in provider.last.raw
    agent.run("ls", "b")
    agent.step()
    assert b"cache_control" not in provider.last.raw


def test_two_proxies_that_race_on_a_slot_send_the_same_form(home, provider, monkeypatch):
    with closing(open_store()) as one, closing(open_store()) as two:
        links = [InProcess(provider, one), InProcess(provider, two)]
        request = under_way(links[0]).request()
        both_deciding = threading.Barrier(2)
        monkeypatch.setattr(gates.Compressor, "shorten", lambda *_: Outcome(f"View {both_deciding.wait(10)}."))
        with ThreadPoolExecutor() as pool:
            first, second = pool.map(lambda link: link.prepare(*request).body, links)
    assert first == second and b"View " in first


def outage(agent, link, provider, caplog, begin, end):
    """While the store is out: old edits replay, new results go whole. Afterwards both stay as they were sent."""
    begin()
    agent.run("pytest c", build_log(3))
    agent.run("pytest d", build_log(4))
    assert shortened(provider) == [True, False, False]
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
    end()
    link.engine.store.revive()
    link.restart()
    agent.step()
    assert shortened(provider) == [True, False, False, True]


def test_a_locked_sqlite_store(link, provider, store, caplog):
    agent = under_way(link)
    with closing(sqlite3.connect(store.name)) as rival:
        outage(agent, link, provider, caplog, lambda: rival.execute("BEGIN EXCLUSIVE"), rival.rollback)


def test_a_corrupt_sqlite_store_that_is_then_replaced(link, provider, store, caplog):
    def corrupt():
        store.close()
        Path(store.name).write_bytes(b"garbage" * 1000)

    agent = under_way(link)
    corrupt()
    agent.run("pytest c", build_log(3))
    assert "not a database" in caplog.text
    Path(store.name).unlink()
    link.engine.store.revive()
    agent.run("pytest d", build_log(4))
    link.restart()
    agent.step()
    assert shortened(provider) == [True, False, True, True]


@pytest.fixture
def on_redis(provider, redis):
    with closing(open_store(redis.url)) as store:
        yield InProcess(provider, store)


def test_a_slow_redis(on_redis, provider, redis, caplog):
    stop, go = (lambda number=number: redis.process.send_signal(number) for number in (signal.SIGSTOP, signal.SIGCONT))
    outage(under_way(on_redis), on_redis, provider, caplog, stop, go)


def test_a_redis_that_goes_down_and_comes_back_empty(on_redis, provider, redis):
    agent = under_way(on_redis)
    redis.kill()
    agent.run("pytest c", build_log(3))
    assert agent.fork().retrieve() == build_log(1)
    redis.start()
    on_redis.engine.store.revive()
    agent.run("pytest d", build_log(4))
    on_redis.restart()
    agent.step()
    assert shortened(provider)[:2] == [True, False]
    assert "headroom_retrieve" in provider.last.tools


def test_a_flushed_redis_is_refilled(on_redis, provider, redis):
    agent = under_way(on_redis)
    Redis.from_url(redis.url).flushall()
    agent.run("pytest c", build_log(3))
    on_redis.restart()
    agent.step()
    assert shortened(provider) == [True, True, True]
    assert sum(keys.original_in(key) == key for key, _ in on_redis.store.scan(Shelf.ORIGINALS)) == 3


def test_a_write_that_landed_although_it_seemed_to_fail(provider, tmp_path):
    class Doubtful(SqliteStore):
        lies = False

        def write(self, **items):
            written = super().write(**items)
            if self.lies:
                raise StoreError("The answer was lost.")
            return written

    with closing(Doubtful(tmp_path / "store.db")) as store:
        link = InProcess(provider, store)
        agent = under_way(link)
        store.lies = True
        agent.run("pytest c", build_log(3))
        store.lies = False
        link.engine.store.revive()
        link.restart()
        agent.step()
    assert shortened(provider) == [True, False, True]


def test_a_request_makes_a_constant_number_of_store_round_trips(link, store, monkeypatch):
    trips = []
    for name in ("get", "write"):
        method = getattr(store, name)
        monkeypatch.setattr(store, name, lambda *a, method=method, **k: trips.append(1) or method(*a, **k))
    agent, counts = Agent(link), []
    for turn in range(30):
        trips.clear()
        agent.run(f"pytest {turn}", build_log(turn))
        counts.append(len(trips))
    assert max(counts[1:]) <= 4


def test_nothing_is_compressed_twice(link, monkeypatch):
    shorten, texts = gates.Compressor.shorten, []
    monkeypatch.setattr(
        gates.Compressor, "shorten", lambda self, text, context: texts.append(text) or shorten(self, text, context)
    )
    agent = Agent(link)
    for turn in range(6):
        agent.run(f"make {turn}", json.dumps("x" * 600) + str(turn) if turn % 2 else build_log(turn))
        link.restart()
    assert len(texts) == len(set(texts)) == 5


def test_an_edit_stands_if_another_request_is_rejected_while_its_own_is_being_answered(link, provider):
    agent = under_way(link)
    side, finish, waiting = agent.fork(), link.engine.finish, []
    link.engine.finish = lambda *outcome: waiting.append(outcome)
    agent.run("ls", "a")
    link.engine.finish = finish
    with pytest.raises(Rejected):
        side.step(Turn(status=400))
    finish(*waiting[0])
    agent.step()
    assert shortened(provider) == [True, True, False]


def test_cache_markers_that_were_once_accepted_outlast_a_rejection(link):
    agent = under_way(link, cli=False)
    with pytest.raises(Rejected):
        agent.step(Turn(status=400))
    agent.step()
    assert link.manifest.marked


def test_a_store_that_is_locked_at_resume_still_gives_the_tool_and_the_edits(link, provider, store):
    agent = under_way(link)
    link.restart()
    with closing(sqlite3.connect(store.name)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        agent.step()
    assert shortened(provider) == [True, False]


def test_a_ledger_that_is_emptied_while_a_response_streams_is_refilled(link, provider, store):
    agent = under_way(link)
    provider.policy = lambda received: store.clear(Shelf.LEDGER) and Turn("Purged.")
    agent.step()
    agent.say("Go on.")
    agent.run("ls", "a")
    link.restart()
    agent.step(Turn("Done."))
    assert shortened(provider) == [True, True, False]
