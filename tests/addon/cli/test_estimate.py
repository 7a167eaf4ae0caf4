"""`estimate` against what the proxy really saves on the same conversation."""

import codecs
import gzip
import json
import os
import time
from functools import partial

import pytest

from headroom_core.engine import Engine
from headroom_core.exchange import Ending
from headroom_core.settings import Settings
from headroom_core.wire import wire_for
from headroom_mitm.recordings import files, replay, workers
from headroom_mitm.report.wording import ALREADY_SAVED
from tests.core.usage.support import USERS, work_with_pauses
from tests.support.agent import Agent
from tests.support.dialects import ANTHROPIC, RESPONSES
from tests.support.links import Https, WebSocket
from tests.support.outputs import build_log, records, source
from tests.support.processes import eventually
from tests.support.transcripts import FOLDER, Transcribing

BOTH = pytest.mark.parametrize("dialect", [ANTHROPIC, RESPONSES], ids=["claude", "codex"])
DAY_S = 86_400


def work(agent):
    for turn, make in enumerate([build_log, source, records] * 3):
        agent.run(f"cat {turn}.py" if make is source else f"make {turn}", make(turn), text=f"Step {turn}.")


def transcribed(dialect, days_ago=0):
    recorder = Transcribing(dialect)
    recorder.wait(-days_ago * DAY_S)
    work(Agent(recorder, dialect))
    return recorder


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def figures(headroom, *arguments):
    return json.loads(headroom("estimate", *arguments, "--json").stdout)


@pytest.mark.parametrize("user", USERS)
def test_it_agrees_with_the_bills_of_a_day_with_pauses(headroom, home, link, user):
    recorder = Transcribing(RESPONSES if user == "codex" else ANTHROPIC)
    recorder.wait(-DAY_S)
    for each in (recorder, link):
        work_with_pauses(each, user)
    save(home / "day.jsonl", recorder.data)
    report = figures(headroom, "day.jsonl")
    total = report["total"]
    assert total["really_paid_dollars"] == pytest.approx(recorder.provider.bill)
    assert total["dollars_without_headroom"] == total["paid_dollars"]
    assert total["cost_saved_pct"] == pytest.approx(100 * (1 - link.provider.bill / recorder.provider.bill), abs=1)
    assert report["refreshes"] == sum(manifest.refresh for manifest in link.manifests)
    assert report["trims"] == sum(manifest.trim is not None for manifest in link.manifests) > 0
    assert report["dollars_spent_on"]["cache_expired"] > 0
    assert report["dollars_spent_on"]["refreshes"] == 0
    if user == "claude-key":
        without = figures(headroom, "day.jsonl", "--set=headroom_refresh=false", "--set=headroom_trim=false")
        assert (without["refreshes"], without["trims"]) == (0, 0)


def test_every_folder_and_compression_of_the_clients_is_read_and_a_copy_counts_once(headroom, home):
    places = {
        ".claude/projects/p/a.jsonl": (ANTHROPIC, bytes),
        ".claude/projects/p/a/subagents/workflows/agent-1.jsonl": (ANTHROPIC, bytes),
        ".config/claude/projects/p/b.jsonl.gz": (ANTHROPIC, gzip.compress),
        ".codex/sessions/2027/01/02/rollout-1.jsonl": (RESPONSES, bytes),
        ".codex/archived_sessions/rollout-2.jsonl.zst": (RESPONSES, files.zstd.compress),
    }
    recorders = [transcribed(dialect) for dialect, _ in places.values()]
    for (name, (_, pack)), recorder in zip(places.items(), recorders, strict=True):
        save(home / name, pack(recorder.data))
    save(home / ".claude/projects/p/fork of a.jsonl", recorders[0].data)
    report = figures(headroom)
    assert report["total"]["requests"] == 9 * len(places)
    assert report["total"]["really_paid_dollars"] == pytest.approx(sum(each.provider.bill for each in recorders))
    sessions = report["by"]["session"]
    assert {key: row["project"] for key, row in sessions.items()} == {each.session: FOLDER for each in recorders}
    assert "simulation" in headroom("estimate").stdout


def test_workers_give_what_one_process_gives(home, monkeypatch):
    for number, dialect in enumerate([ANTHROPIC, RESPONSES, ANTHROPIC]):
        save(home / f"{number}.jsonl", transcribed(dialect).data)

    def usages(bytes_per_worker):
        play = partial(replay.play, settings=Settings())
        played = workers.each_session(play, files.sessions_in([home]), "Playing", bytes_per_worker)
        return [(key, simulated.edited.usage) for each in played for key, _, simulated in each.requests]

    alone = usages(1 << 40)
    monkeypatch.setattr(workers, "SESSIONS_AHEAD", 1)
    monkeypatch.setattr(workers, "cores", lambda: 2)
    assert usages(1) == alone
    assert len(alone) == 27


def test_days_and_since_choose_the_period(headroom, home):
    save(home / "old.jsonl", transcribed(ANTHROPIC, days_ago=20).data)
    os.utime(home / "old.jsonl", (0, time.time() - 20 * DAY_S))
    save(home / "recent.jsonl", transcribed(ANTHROPIC, days_ago=5).data)
    ten_days_ago = time.strftime("%Y-%m-%d", time.localtime(time.time() - 10 * DAY_S))
    assert list(figures(headroom, ".", "--since", ten_days_ago)["by"]["conversation"]) == ["recent"]
    assert "there are earlier ones" in " ".join(headroom("estimate", ".", "--days", 2).stdout.split())


@BOTH
def test_a_bom_crlf_or_a_half_written_last_line_changes_nothing(headroom, home, dialect):
    data = transcribed(dialect).data
    save(home / "clean.jsonl", data)
    save(home / "saved.jsonl", codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n") + '{"type":"grö'.encode()[:-1])
    assert figures(headroom, "saved.jsonl")["total"] == figures(headroom, "clean.jsonl")["total"]
    save(home / "cr.jsonl", data.replace(b"\n", b"\r"))
    assert len(list(files.read(home / "cr.jsonl"))) == 9
    save(home / "broken.jsonl", b"{oops\n" + data)
    assert "from line 1" in headroom("estimate", "broken.jsonl").stderr


def test_nothing_to_read_gets_a_message_that_names_the_cause(headroom, home):
    assert "headroom demo" in headroom("estimate", check=False).stderr
    (home / "wide.jsonl").write_text('{"type": "user"}\n' * 3, "utf-16")
    save(home / "cut.jsonl.gz", gzip.compress(b"{}" * 999)[:-9])
    for name, cause in {"wide.jsonl": "UTF-8", "cut.jsonl.gz": "cut short", "absent": "exist"}.items():
        done = headroom("estimate", name, check=False)
        assert done.returncode
        assert name in done.stderr and cause in done.stderr


def test_flows_that_mitmproxy_saved(headroom, home, server, start_proxy):
    recorder = start_proxy("-w", home / "flows", addon=False)
    work(Agent(Https(server, recorder, "gzip")))
    socket = WebSocket(server, recorder)
    work(Agent(socket, RESPONSES, held=True))
    socket.close()
    eventually(lambda: "WebSocket connection closed" in recorder.log)
    recorder.process.terminate()
    recorder.process.wait()
    report = figures(headroom, "flows")
    clients = report["by"]["client"]
    assert {name: row["requests"] for name, row in clients.items()} == {"claude-code": 9, "codex": 9}
    assert all(row["cost_saved_pct"] > 20 for row in clients.values())
    assert report["total"]["really_paid_dollars"] == pytest.approx(server.provider.bill)


@BOTH
def test_a_conversation_that_did_go_through_headroom_is_not_counted_again(headroom, home, store, dialect):
    for name in ("direct", "proxied"):
        save(home / f"{name}.jsonl", transcribed(dialect).data)
    engine = Engine(store)
    for recorded in files.read(home / "proxied.jsonl"):
        exchange = engine.prepare(wire_for(recorded.path), recorded.path, recorded.headers, recorded.body, Settings())
        recorded.replay_to(exchange.response)
        engine.finish(exchange, Ending(200))
    report = figures(headroom, ".")
    assert list(report["by"]["conversation"]) == ["direct"]
    assert report["skipped"][ALREADY_SAVED] == 9
