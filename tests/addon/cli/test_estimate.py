"""`estimate` against what the proxy really saves on the same conversation."""

import codecs
import json

import pytest

from headroom_core import Ending, Engine
from headroom_core.settings import Settings
from headroom_core.wire import wire_for
from headroom_mitm import recordings
from headroom_mitm.cli.estimate import ALREADY_SAVED
from tests.support.agent import Agent, converse
from tests.support.dialects import ANTHROPIC, RESPONSES
from tests.support.links import Https, WebSocket
from tests.support.outputs import build_log, records, source
from tests.support.processes import eventually
from tests.support.transcripts import WHEN, Transcribing


def work(agent):
    for turn, make in enumerate([build_log, source, records] * 3):
        agent.run(f"cat {turn}.py" if make is source else f"make {turn}", make(turn), text=f"Step {turn}.")


def transcript(dialect):
    work(Agent(link := Transcribing(dialect), dialect))
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in link.rows).encode(), link.provider.bill


def total(headroom, *paths):
    return json.loads(headroom("estimate", *paths, "--json").stdout)["total"]


@pytest.mark.parametrize(
    ("dialect", "folder"), [(ANTHROPIC, ".claude/projects/p"), (RESPONSES, ".codex/sessions/2027")]
)
def test_transcripts_in_the_clients_own_folder(headroom, home, link, dialect, folder):
    data, bill = transcript(dialect)
    (home / folder).mkdir(parents=True)
    (home / folder / "one.jsonl").write_bytes(data)
    (home / folder / "its fork.jsonl").write_bytes(data)
    work(Agent(link, dialect))
    estimated = total(headroom)
    assert estimated["requests"] == 9
    assert estimated["cost_saved_pct"] == pytest.approx(100 * (1 - link.provider.bill / bill), abs=1)
    assert "simulation" in headroom("estimate").stdout


@pytest.mark.parametrize("dialect", [ANTHROPIC, RESPONSES], ids=["claude", "codex"])
def test_a_bom_crlf_or_a_half_written_last_line_changes_nothing(headroom, home, dialect):
    data, _ = transcript(dialect)
    (home / "clean.jsonl").write_bytes(data)
    (home / "saved.jsonl").write_bytes(codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n") + '{"type":"grö'.encode()[:-1])
    assert total(headroom, "saved.jsonl") == total(headroom, "clean.jsonl")
    (home / "broken.jsonl").write_bytes(b"{oops\n" + data)
    assert "from line 1" in headroom("estimate", "broken.jsonl").stderr


def test_flows_that_mitmproxy_saved(headroom, home, server, start_proxy):
    recorder = start_proxy("-w", home / "flows", addon=False)
    work(Agent(Https(server, recorder, "gzip")))
    work(Agent(socket := WebSocket(server, recorder), RESPONSES, held=True))
    socket.close()
    eventually(lambda: "WebSocket connection closed" in recorder.log)
    recorder.process.terminate()
    recorder.process.wait()
    clients = json.loads(headroom("estimate", "flows", "--json").stdout)["by"]["client"]
    assert {name: row["requests"] for name, row in clients.items()} == {"claude-code": 9, "codex": 9}
    assert all(row["cost_saved_pct"] > 20 for row in clients.values())


@pytest.mark.parametrize("dialect", [ANTHROPIC, RESPONSES], ids=["claude", "codex"])
def test_a_conversation_that_did_go_through_headroom_is_not_counted_again(headroom, home, store, dialect):
    (home / "direct.jsonl").write_bytes(transcript(dialect)[0])
    (home / "proxied.jsonl").write_bytes(transcript(dialect)[0])
    engine = Engine(store)
    for recorded in recordings.read(home / "proxied.jsonl"):
        exchange = engine.prepare(wire_for(recorded.path), recorded.path, recorded.headers, recorded.body, Settings())
        recorded.replay_to(exchange.response)
        engine.finish(exchange, Ending(200))
    report = json.loads(headroom("estimate", ".", "--json").stdout)
    assert list(report["by"]["conversation"]) == ["direct"] and report["skipped"][ALREADY_SAVED] == 9


def test_what_a_rewind_took_back_is_not_in_later_requests(home):
    def row(uuid, parent, role, content):
        message = {"role": role, "content": content} | (
            {"id": uuid, "model": "m", "usage": {"n": 1}} if role != "user" else {}
        )
        return {"type": role, "uuid": uuid, "parentUuid": parent, "message": message} | WHEN

    rows = [
        row("u1", None, "user", "first"),
        row("a1", "u1", "assistant", "one"),
        {"type": "attachment", "uuid": "x", "parentUuid": "a1"},
        row("u2", "x", "user", "taken back"),
        row("a2", "u2", "assistant", "two"),
        row("u3", "x", "user", "instead"),
        row("a3", "u3", "assistant", "three"),
    ]
    (home / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    sent = {each.id: json.loads(each.body)["messages"] for each in recordings.read(home / "t.jsonl")}
    texts = {key: [message["content"][0]["text"] for message in messages] for key, messages in sent.items()}
    assert texts == {"a1": ["first"], "a2": ["first", "one", "taken back"], "a3": ["first", "one", "instead"]}


@pytest.mark.parametrize("cli", [True, False], ids=["in place", "hidden round"])
def test_flows_that_are_saved_beside_the_addon_keep_their_responses(home, server, start_proxy, cli):
    proxy = start_proxy("-w", home / "flows")
    converse(Agent(Https(server, proxy), cli=cli))
    eventually(lambda: proxy.log.count("client connect") == proxy.log.count("client disconnect"))
    assert {each.events[-1]["type"] for each in recordings.read(home / "flows")} == {"message_stop"}
