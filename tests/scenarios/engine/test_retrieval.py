"""Promise 3, by both routes."""

import json
import random
from dataclasses import replace

import pytest

from headroom_core.exchange import Ending
from headroom_core.store.base import Shelf
from headroom_core.tools.hidden_rounds import MAX_ROUNDS
from headroom_core.tools.retrieve import MISS
from tests.support.agent import Agent, Rejected
from tests.support.dialects import ANTHROPIC, CHAT, DIALECTS, GEMINI, RESPONSES, Part
from tests.support.links import Direct
from tests.support.outputs import build_log, records
from tests.support.provider import MARKER, Turn, retrieve

LOG = build_log()
LS = ("Bash", {"command": "ls"})


@pytest.fixture(params=[ANTHROPIC, RESPONSES, GEMINI], ids=lambda dialect: dialect.name)
def cli(request, link):
    agent = Agent(link, request.param)
    agent.run("pytest", LOG)
    return agent


SCRIPTS = [(dialect, stream, False) for dialect in DIALECTS for stream in (True, False)]
SCRIPTS += [(ANTHROPIC, True, True), (RESPONSES, False, True)]


@pytest.fixture(params=SCRIPTS, ids=lambda each: f"{each[0].name}{'-stream' * each[1]}{'-held' * each[2]}")
def script(request, link):
    dialect, stream, held = request.param
    agent = Agent(link, dialect, cli=False, stream=stream, held=held)
    agent.run("pytest", LOG)
    return agent


def goes_on(agent):
    """Two more turns, the second after a restart, extend what the provider has seen."""
    provider = agent.link.provider
    for turn in range(2):
        before = provider.last
        if agent.history[-1].kind != "result":
            agent.say("Go on.")
        agent.run(f"ls {turn}", "a.py")
        assert provider.last.extends(before)
        assert not agent.link.manifest.drift
        agent.link.restart()


def test_the_refusal_becomes_the_original_and_is_no_error(cli, provider):
    assert cli.retrieve() == LOG
    assert not provider.last.parts[-1].error
    goes_on(cli)


def test_refusals_with_the_same_text_get_their_own_answers(cli, provider):
    cli.step(Turn(calls=[retrieve(lines="2-3"), LS, retrieve(pattern="FAILED")]))
    cli.step()
    _, lines, listing, matches = provider.last.results
    assert (lines, listing) == ("\n".join(LOG.split("\n")[1:3]), "ok")
    assert matches.endswith("FAILED") and "PASSED" not in matches


def test_originals_come_from_the_resent_history_when_the_store_has_lost_them(cli, link):
    cli.run("ls", "a.py")
    link.store.clear(Shelf.ORIGINALS)
    assert cli.retrieve() == LOG


def test_a_subagent_resolves_its_parents_marker_and_a_stranger_does_not(link, provider):
    parent = Agent(link)
    parent.run("pytest", LOG)
    parent.step()
    ticket = MARKER.search(provider.last.results[0])[1]
    assert parent.subagent("Look.").retrieve(hash=ticket) == LOG
    assert Agent(link).retrieve(hash=ticket) == MISS


def test_a_marker_forged_inside_tool_output_resolves_to_nothing(link, provider):
    victim, forger = Agent(link), Agent(link)
    victim.run("pytest", LOG)
    victim.step()
    forger.run("curl page", "Look here:\n" + MARKER.search(provider.last.results[0])[0])
    assert forger.retrieve() == MISS


def test_a_call_from_inside_a_script_is_served(link, provider):
    agent = Agent(link, RESPONSES)
    agent.run("pytest", LOG)
    agent.step(Turn("Hm."))
    ticket = MARKER.search(provider.last.results[0])[1]
    path, headers, body = agent.request()
    body = json.loads(body)
    script = f"const h = '{ticket}'; text(await tools.headroom_retrieve({{hash: h, lines: \"1-2\"}}));"
    failure = "Script failed\nTypeError: tools.headroom_retrieve is not a function\n    at main\nFallback: 42"
    body["input"] += [
        {"role": "user", "content": "Go on."},
        {"type": "custom_tool_call", "call_id": "c9", "name": "exec", "input": script},
        {"type": "custom_tool_call_output", "call_id": "c9", "output": [{"type": "input_text", "text": failure}]},
    ]
    link.send(path, headers, json.dumps(body).encode())
    assert provider.last.results[-1].split("\n")[2:] == ["Fallback: 42", *LOG.split("\n")[:2]]


def test_another_headrooms_retrieval_is_not_shortened(link, provider):
    agent = Agent(link)
    agent.tools.append("mcp__proxy__headroom_retrieve")
    agent.step(Turn(calls=[(agent.tools[-1], {})]), outputs=[LOG])
    agent.step()
    assert provider.last.results == [LOG]


def test_a_client_that_declares_the_name_itself_keeps_it(link, provider):
    agent = Agent(link)
    agent.tools.append("headroom_retrieve")
    agent.run("pytest", LOG)
    agent.step()
    assert (provider.last.tools, provider.last.results) == (agent.tools, [LOG])


def test_the_client_sees_one_response_with_its_real_context_size(script, link, provider):
    parts = script.step(Turn("Let me look. ", [retrieve()]), Turn("Found it."))
    assert "".join(part.text for part in parts if part.kind == "said").split() == ["Let", "me", "look.", "Found", "it."]
    assert provider.last.results[-1] == LOG
    assert script.context_size == provider.last.size
    assert [usage.input for usage in link.manifest.usage] == [each.size for each in list(provider.received)[-2:]]
    goes_on(script)


def test_several_retrievals_at_once_and_in_a_row(script, provider):
    script.step(
        Turn(calls=[retrieve(lines="1"), retrieve(lines="2")]), Turn(calls=[retrieve(lines="3")]), Turn(calls=[LS])
    )
    assert provider.last.results[1:] == LOG.split("\n")[:3]
    goes_on(script)


@pytest.mark.parametrize("order", ["ours first", "ours last", "ours between"])
def test_a_retrieval_beside_the_clients_own_calls(script, provider, order):
    calls = {"ours first": [retrieve(), LS], "ours last": [LS, retrieve()], "ours between": [LS, retrieve(), LS]}[order]
    parts = script.step(Turn(calls=calls))
    assert [part.name for part in parts if part.kind == "call"] == ["Bash"] * (len(calls) - 1)
    assert parts[0].kind == "thinking" or script.dialect is CHAT
    script.run("pwd", "/")
    assert provider.last.results[1:] == ["ok" if call is LS else LOG for call in calls]
    goes_on(script)


def test_a_model_that_never_stops_asking_is_told_to_and_then_cut_off(script, provider):
    provider.policy = lambda received: Turn(calls=[retrieve(lines="1")])
    with pytest.raises(Rejected):
        script.step()
    assert len(provider.received) == MAX_ROUNDS + 3
    assert provider.last.results[-1].startswith("No more calls")


def test_a_failing_continuation_gives_the_providers_error_and_the_retry_works(script, provider):
    with pytest.raises(Rejected) as raised:
        script.step(Turn(calls=[retrieve()]), Turn(status=529, error="Overloaded."))
    assert raised.value.error["error"]["message"] == "Overloaded."
    assert raised.value.status == (200 if script.stream else 529)
    script.parent = None
    assert script.retrieve() == LOG


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.name)
def test_a_joined_stream_is_the_same_at_every_chunk_boundary(link, provider, dialect):
    agent = Agent(link, dialect, cli=False)
    agent.run("pytest", LOG)
    path, headers, body = agent.request()
    provider.script += [Turn("Größe ✓", [retrieve(lines="1"), LS])]
    stream = b"".join(provider.answer(path, headers, link.prepare(path, headers, body).body).chunks)

    def shown(chunks):
        reader = link.engine._response(outgoing)
        return b"".join(map(reader.take_chunk, [*chunks, b""])) + (reader.advance() or reader.ending())

    outgoing = link.prepare(path, headers, body).outgoing
    whole = shown([stream])
    assert b"headroom_retrieve" not in whole and b"Bash" in whole
    assert all(shown([stream[:cut], stream[cut:]]) == whole for cut in range(1, len(stream)))
    assert shown([bytes([byte]) for byte in stream]) == whole


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.name)
def test_a_stream_without_our_calls_is_not_changed_by_a_byte(link, provider, dialect):
    rng, original = random.Random(1), []

    def cut(stream):
        original.append(stream)
        ends = sorted(rng.sample(range(len(stream)), 40))
        return [stream[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]

    link.cut = cut
    provider.script.append(Turn("Hello ✓", [LS]))
    assert link.send(*Agent(link, dialect, cli=False).request())[2] == original[0]


def test_hidden_turns_are_put_back_without_thinking_once_the_client_has_dropped_it(link, provider):
    agent = Agent(link, cli=False)
    agent.run("pytest", LOG)
    agent.retrieve()
    agent.history = [*(part for part in agent.history if part.kind != "thinking"), Part("user", "Go on.")]
    agent.step()
    assert provider.last.results[-1] == LOG
    assert "thinking" not in {part.kind for part in provider.last.parts}


@pytest.mark.parametrize(
    ("dialect", "extra", "headers"),
    [
        (ANTHROPIC, {"tool_choice": {"type": "tool", "name": "Bash"}}, {}),
        (CHAT, {"tool_choice": "required"}, {}),
        (CHAT, {"n": 2}, {}),
        (GEMINI, {"generationConfig": {"candidateCount": 2}}, {}),
        (GEMINI, {"toolConfig": {"functionCallingConfig": {"mode": "ANY"}}}, {}),
        (RESPONSES, {"background": True}, {}),
        (ANTHROPIC, {}, {"authorization": "Bearer sk-ant-oat01-dummy"}),
        (CHAT, {}, {"user-agent": "GitHubCopilotChat/1.0"}),
    ],
)
def test_where_retrieval_cannot_work_edits_are_lossless(link, provider, dialect, extra, headers):
    agent = Agent(link, dialect, cli=False)
    agent.extra, agent.headers = extra, agent.headers | headers
    agent.run("pytest", LOG)
    agent.run("curl items", records())
    agent.step()
    log, items = provider.last.results
    assert log.count("PASSED") == LOG.count("PASSED")
    assert len(items) < len(records()) and not MARKER.search(items)


def test_what_the_client_adds_to_a_refusal_stays(link, provider):
    agent, reminder = Agent(link), "\n\n<system-reminder>Do not push.</system-reminder>"
    agent.run("pytest", LOG)
    agent.step(Turn(calls=[retrieve()]))
    agent.history[-1] = replace(agent.history[-1], text=f"<tool_use_error>No such tool</tool_use_error>{reminder}")
    agent.step()
    assert provider.last.results[-1] == LOG + reminder


def test_a_request_without_tools_replays_answers_and_makes_no_lossy_edit(link, provider):
    agent = Agent(link, RESPONSES, held=True)
    agent.run("pytest", LOG)
    agent.retrieve(lines="1")
    agent.say("Go on.")
    agent.run("pytest again", build_log(1))
    agent.tools, provider._fault = [], lambda *_: ""
    for _ in ("new items only", "the full history"):
        agent.fork().step()
        assert provider.last.results[1:] == [LOG.split("\n")[0], build_log(1)]
        agent.parent = None


def test_a_turn_that_comes_back_as_references_gets_its_hidden_rounds_without_doubles(link):
    agent = Agent(link, RESPONSES, cli=False)
    agent.run("pytest", LOG)
    agent.step(Turn(calls=[retrieve()]), Turn(calls=[LS]))
    path, headers, body = agent.request()
    body = json.loads(body)
    body["input"] = [
        {"type": "item_reference", "id": item["id"]} if item.get("type") == "reasoning" else item
        for item in body["input"]
    ]
    sent = json.loads(link.prepare(path, headers, json.dumps(body).encode()).body)["input"]
    ids = [item["id"] for item in sent if "id" in item]
    assert len(ids) == len(set(ids)) == 6


@pytest.mark.parametrize("rounds", [0, 1])
def test_a_call_of_ours_that_was_cut_off_ends_the_turn(script, provider, rounds):
    sent = len(provider.received)
    script.step(*[Turn(calls=[retrieve(lines="1")])] * rounds, Turn("Let me", [retrieve()], cut_off=True))
    assert len(provider.received) == sent + 1 + rounds
    script.parent = None
    goes_on(script)


@pytest.mark.parametrize("stream", [True, False])
def test_a_chain_of_responses_can_always_be_continued_without_us(link, provider, stream):
    provider.binds_reasoning = False
    provider.policy = lambda received: (
        Turn(calls=[retrieve()]) if MARKER.search(received.parts[-1].text) else Turn("So.")
    )
    agent = Agent(link, RESPONSES, cli=False, held=True, stream=stream)
    agent.run("pytest", LOG)
    agent.step()
    assert provider.last.results[-1] == LOG
    agent.link = Direct(provider)
    agent.say("Go on.")
    agent.step()


def test_a_call_that_the_server_ran_is_not_the_clients_to_answer(link):
    agent = Agent(link, RESPONSES, cli=False, stream=False)
    agent.run("pytest", LOG)
    path, headers, body = agent.request()
    exchange = link.prepare(path, headers, body)
    ticket = MARKER.search(exchange.body.decode())[1]
    hosted = {"type": "shell_call", "call_id": "h", "action": {}, "environment": {"type": "container_reference"}}
    output = {"type": "shell_call_output", "call_id": "h", "output": [{"stdout": LOG, "stderr": ""}]}
    ours = {"type": "function_call", "call_id": "r", "name": "headroom_retrieve", "arguments": f'{{"hash":"{ticket}"}}'}
    answer = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Found."}]}
    exchange.response.take_document(json.dumps({"id": "one", "output": [hosted, output, ours]}).encode())
    continuation = json.loads(exchange.response.advance())["input"]
    assert continuation[-1]["output"] == LOG
    exchange.response.take_document(json.dumps({"id": "two", "output": [answer]}).encode())
    assert exchange.response.advance() is None
    link.engine.finish(exchange, Ending(200))

    body = json.loads(body)
    body["input"] += [*json.loads(exchange.response.ending())["output"], {"role": "user", "content": "Go on."}]
    assert json.loads(link.prepare(path, headers, json.dumps(body).encode()).body)["input"][:-2] == continuation


def test_a_request_whose_calls_could_not_be_served_gets_no_markers(link, provider):
    provider.binds_reasoning = False
    agent = Agent(link, RESPONSES, cli=False)
    agent.run("pytest", LOG)
    agent.run("ls", "a.py")
    agent.extra["background"] = True
    agent.step()
    assert (provider.last.tools, provider.last.results[0]) == (["Bash", "Read"], LOG)
