"""Sticky betas, drift, volatile content and the stabilisers."""

import json
from dataclasses import replace

import pytest

from headroom_core.store.base import Shelf
from headroom_core.usage.manifest import Drift
from tests.support.agent import Agent, Rejected
from tests.support.dialects import CHAT, RESPONSES, Part
from tests.support.outputs import build_log, source
from tests.support.provider import Turn


def forwarded(agent, betas, **headers):
    agent.headers |= {"anthropic-beta": betas} | headers
    agent.run("ls", "a")
    return agent.link.provider.last.headers["anthropic-beta"]


def test_betas_are_the_union_in_first_seen_order_and_otherwise_left_alone(link):
    agent = Agent(link)
    assert forwarded(agent, "b, a") == "b, a"
    assert forwarded(agent, "c,a") == "b,a,c"
    link.restart()
    assert forwarded(agent, "") == "b,a,c"
    assert link.manifest.betas_added == 3
    assert forwarded(agent, "c , a,b") == "c , a,b"


def test_betas_do_not_cross_models_subagents_or_side_requests(link):
    agent = Agent(link)
    forwarded(agent, "a")
    assert forwarded(agent.subagent("Look."), "sub") == "sub"
    assert forwarded(agent, "side", **{"x-claude-code-request-class": "compaction"}) == "a,side"
    assert forwarded(agent, "a", **{"x-claude-code-request-class": "main"}) == "a"
    agent.extra = {"model": "claude-haiku-4-5"}
    assert forwarded(agent, "other") == "other"


def test_a_thread_keeps_the_betas_that_it_was_created_with(link):
    agent = Agent(link, held=True)
    forwarded(agent, "a,b")
    assert forwarded(agent, "a,c") == "a,b"


def unsigned(agent):
    agent.history = [part for part in agent.history if part.kind != "thinking"]


@pytest.mark.parametrize(
    ("change", "axis"),
    [
        (lambda agent: setattr(agent, "system", "Other."), "system"),
        (lambda agent: agent.tools.append("Grep"), "tools"),
        (lambda agent: agent.history.__setitem__(0, Part("user", "Other.")), "message 1"),
    ],
)
def test_drift_is_reported_once_with_its_axis_and_cause(link, change, axis):
    agent = Agent(link)
    agent.run("ls", "a")
    change(agent)
    unsigned(agent)
    agent.run("ls", "b")
    assert link.manifest.drift == [Drift(axis, "client")]
    agent.step()
    assert not link.manifest.drift


def test_a_later_result_that_the_client_clears_is_drift_in_the_history(link, provider):
    provider.binds_reasoning = False
    agent = Agent(link, CHAT)
    for output in "abcd":
        agent.run("ls", output)
    agent.history = [replace(part, text="Cleared.") if part.text == "c" else part for part in agent.history]
    agent.run("ls", "e")
    assert link.manifest.drift == [Drift("history", "client")]
    agent.step()
    assert not link.manifest.drift


def test_words_that_the_user_adds_to_an_interrupted_request_are_no_drift(link):
    agent = Agent(link)
    agent.run("ls", "a")
    agent.step(Turn("Done."))
    del agent.history[-2:]
    agent.say("No, stop.")
    agent.step()
    assert not link.manifest.drift


def test_what_the_provider_ignores_is_no_drift(link):
    agent = Agent(link)
    for turn in range(3):
        tools = [{"name": "Bash", "input_schema": {}}, *[{"name": "Late", "defer_loading": True}] * (turn == 2)]
        billing = {"type": "text", "text": f"x-anthropic-billing-header: cch={turn}"}
        prompt = {"text": "Be careful.", "type": "text"} | ({"cache_control": {"type": "ephemeral"}} if turn else {})
        agent.extra = {"system": [billing, prompt] if turn else "Be careful.", "tools": tools}
        agent.run("ls", "a")
        assert not link.manifest.drift


def test_a_cache_miss_that_we_caused_raises_a_warning(link, store):
    agent = Agent(link, CHAT)
    agent.run("pytest", build_log(), ids=["call_0"])
    for turn in range(3):
        agent.run(f"cat {turn}.py", source(turn, 100), ids=[f"call_{turn + 1}"])
    store.delete([key for key, value in store.scan(Shelf.LEDGER) if b"shortened" in value])
    link.restart()
    agent.step()
    assert link.manifest.drift == [Drift("history", "headroom")]
    assert "missed the cache" in link.manifest.warnings[0]


VOLATILE = [
    ("123e4567-e89b-12d3-a456-426614174000", "a UUID"),
    ("eyJhbGciOiJub25lIn0.e30.c2ln", "a JWT"),
    ("2027-01-01T10:00:00Z", "a timestamp"),
    ("d41d8cd98f00b204e9800998ecf8427e", "a hex digest"),
]


@pytest.mark.parametrize(("value", "kind"), VOLATILE)
def test_volatile_content_is_warned_about_once_with_a_truncated_sample(link, provider, value, kind):
    for expected in (1, 0):
        agent = Agent(link, CHAT)
        agent.system = f"Run:\n{value}"
        agent.step()
        assert len(link.manifest.warnings) == expected
        assert value in provider.last.raw.decode()
    (warning,) = link.manifests[0].warnings
    assert kind in warning and value not in warning


@pytest.mark.parametrize(
    ("cli", "text"), [(False, "2027-13-45T99:00 zzzzzzzz-zzzz-zzzz-zzzz-zzzzzzzzzzzz"), (True, VOLATILE[0][0])]
)
def test_no_warning_for_lookalikes_or_for_a_subscription(link, cli, text):
    agent = Agent(link, cli=cli)
    agent.system = text
    agent.step()
    assert not link.manifest.warnings


SCHEMA = '{"required":["z","a"],"properties":{"z":{"type":"number","default":1.10},"a":{"enum":[{"y":1,"x":2}]}}}'
SORTED = '{"properties":{"z":{"default":1.10,"type":"number"},"a":{"enum":[{"y":1,"x":2}]}},"required":["z","a"]}'


def with_tools(tools):
    return f'{{"model":"m","tools":{tools},"messages":[{{"role":"user","content":"Hi"}}]}}'.encode()


def test_tools_and_schema_keys_are_sorted_but_not_properties_arrays_or_values(link):
    sent = link.prepare("/v1/messages", {}, with_tools(f'[{{"name":"b","input_schema":{SCHEMA}}},{{"name":"a"}}]')).body
    assert [tool["name"] for tool in json.loads(sent)["tools"]] == ["a", "b", "headroom_retrieve"]
    assert SORTED.encode() in sent


def test_tools_keep_their_order_if_one_has_a_marker(link):
    sent = link.prepare(
        "/v1/messages", {}, with_tools('[{"name":"b","cache_control":{"type":"ephemeral"}},{"name":"a"}]')
    ).body
    assert [tool["name"] for tool in json.loads(sent)["tools"]][:2] == ["b", "a"]
    assert sent.count(b"cache_control") == 1


def test_a_tool_loop_without_markers_gets_its_history_cached(link, provider):
    agent = Agent(link, cli=False)
    for turn in range(4):
        agent.run(f"cat {turn}.py", source(turn))
    assert link.manifest.marked
    assert link.manifest.usage[0].read == provider.received[-2].size


def test_a_one_off_request_pays_for_no_cache_write_but_a_repeated_prompt_is_cached(link):
    for number in range(3):
        agent = Agent(link, cli=False, prompt=f"Question {number}.")
        agent.tools = []
        agent.step()
    once, twice, thrice = (manifest.usage[0] for manifest in link.manifests)
    assert (once.written, thrice.read) == (0, twice.written) and twice.written


@pytest.mark.parametrize("headers", [{"authorization": "Bearer sk-ant-oat01-x"}, {"user-agent": "Cursor/1"}])
def test_only_payg_gets_the_stabilisers(link, provider, headers):
    agent = Agent(link, cli=False)
    agent.headers, agent.tools = agent.headers | headers, ["Read", "Bash"]
    agent.run("ls", "a")
    sent = agent.request()[2]
    agent.step()
    assert provider.last.raw == sent


@pytest.mark.parametrize("dialect", [CHAT, RESPONSES], ids=["chat", "responses"])
def test_the_cache_key_follows_model_system_and_tools_and_the_clients_own_wins(link, provider, dialect):
    def key(model="gpt-5.5", system="One.", prompt="Hi.", **extra):
        agent = Agent(link, dialect, cli=False, prompt=prompt)
        agent.system, agent.extra = system, {"model": model} | extra
        agent.step(Turn("Hello."))
        return provider.last.body.get("prompt_cache_key")

    assert key() == key(prompt="Other.") is not None
    assert len({key(), key(system="Two."), key(model="gpt-5.4")}) == 3
    assert (key(prompt_cache_key="mine"), key(model="gpt-6-sol")) == ("mine", None)


def test_a_beta_that_the_provider_has_rejected_is_not_forced_back(link):
    agent = Agent(link)
    forwarded(agent, "a,retired")
    with pytest.raises(Rejected):
        agent.step(Turn(status=400, error="Unexpected value for anthropic-beta."))
    agent.say("Try again.")
    assert [forwarded(agent, "a"), forwarded(agent, "a"), forwarded(agent, "b")] == ["a", "a", "a,b"]


@pytest.mark.parametrize("argument", ["no-cache", {"type": "ephemeral", "ttl": "1h"}])
def test_an_argument_that_is_named_like_a_cache_setting_is_data(link, provider, argument):
    agent = Agent(link, cli=False)
    agent.step(Turn(calls=[("Bash", {"command": "ls", "cache_control": argument})]))
    agent.run("ls", "a")
    agent.step()
    assert provider.last.read == provider.received[-2].size
    assert link.manifest.lifetime == 300


def test_drift_is_reported_for_a_refused_request_too(link):
    agent = Agent(link)
    agent.run("ls", "a")
    agent.system = "Other."
    with pytest.raises(Rejected):
        agent.step()
    assert link.manifest.drift == [Drift("system", "client")]


def test_a_chat_system_message_is_the_system_prompt(link):
    agent = Agent(link, CHAT)
    agent.step(Turn("Hello."))
    agent.system = "Other."
    agent.say("Go on.")
    agent.step()
    assert link.manifest.drift == [Drift("system", "client")]


@pytest.mark.parametrize(("seconds", "written"), [(290, True), (310, False)])
def test_a_repeated_prompt_is_cached_only_if_it_recurs_within_the_lifetime(link, seconds, written):
    for number in range(2):
        link.wait(seconds)
        agent = Agent(link, cli=False, prompt=f"Question {number}.")
        agent.tools = []
        agent.step()
    assert bool(link.manifest.usage[0].written) == written
