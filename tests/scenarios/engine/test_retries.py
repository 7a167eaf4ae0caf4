"""A request that is sent again goes out as it did before, whatever happened in between."""

import json

import pytest

from headroom_core.exchange import Ending
from headroom_core.store.base import DAY
from tests.support.agent import Agent, Rejected
from tests.support.dialects import CHAT, HOUR, Part
from tests.support.outputs import build_log
from tests.support.provider import MARKER, Turn
from tests.support.today import BY_NAME, ClaudeCode, Codex, come_back, work

TOKENS = [{"fallback_credit_token": "t"}, {"resumption": {"type": "enabled", "token": "t"}}]


def prompt_in(body):
    return {key: value for key, value in json.loads(body).items() if key in ("system", "tools", "messages")}


def fail(agent, turn, times=1):
    for _ in range(times):
        with pytest.raises(Rejected):
            agent.step(turn)


@pytest.mark.parametrize(
    "error",
    [Turn(status=529), Turn(status=429), Turn(status=500), Turn(status=400, code="thread_continue_in_flight")],
    ids=lambda turn: turn.code or turn.status,
)
def test_errors_that_are_no_refusal_undo_neither_a_view_nor_a_trim(link, provider, error):
    agent = work(ClaudeCode(link, login=True))
    link.wait(2 * HOUR)
    agent.say(build_log())
    fail(agent, error)
    first = provider.last
    fail(agent, error, times=4)
    agent.step()
    assert first.results[0].startswith("[Old output") and MARKER.search(first.parts[-2].text + first.parts[-1].text)
    assert provider.last.raw == first.raw


@pytest.mark.parametrize("status", [529, 400])
def test_failures_on_an_older_model_take_nothing_from_the_first(link, provider, status):
    agent = ClaudeCode(link, login=True)
    agent.run("pytest", build_log())
    agent.step()
    before = provider.last
    agent.say("A quick question.")
    agent.extra["model"] = "claude-sonnet-4-5"
    for _ in range(2):
        link.engine.finish(link.prepare(*agent.request()), Ending(status))
    agent.extra["model"] = "claude-opus-5-6"
    agent.step()
    assert provider.last.extends(before)


@pytest.mark.parametrize("client", [ClaudeCode, Codex])
@pytest.mark.parametrize("then", ["an overload", "a fork's request", "another crash", "a fork of it"])
def test_a_turn_that_a_crash_kept_from_us_did_not_go_round_us(link, provider, client, then):
    def crash(seconds):
        link.engine.finish = lambda *_: None
        received = come_back(agent, seconds, Turn("I will start by"))
        link.restart()
        return received

    agent = work(client(link))
    earlier = agent.fork()
    before = crash(2 * HOUR)
    assert before.results[0].startswith("[Old output")
    if then == "an overload":
        agent.say("Well?")
        fail(agent, Turn(status=529))
    elif then == "a fork's request":
        come_back(earlier, 0)
    elif then == "another crash":
        crash(1)
    else:
        agent = agent.fork()
    assert come_back(agent, 0).extends(before) and not link.manifest.warnings


def test_a_fork_keeps_the_trim_of_a_crashed_turn_though_it_finds_only_an_older_checkpoint(link):
    agent = work(ClaudeCode(link, login=True))
    link.cut = lambda stream: [stream[: stream.rindex(b"event:")]]
    link.provider.script.append(Turn("Half of a reply", thinks=False))
    agent.say("Go on.")
    link.send(*agent.request())
    agent.history.append(Part("said", "Half of a reply"))
    link.cut = lambda stream: [stream]
    link.engine.finish = lambda *_: None
    before = come_back(agent, 2 * HOUR, Turn("I will start by", thinks=False))
    link.restart()
    assert before.results[0].startswith("[Old output") and come_back(agent.fork(), 0).extends(before)


def test_what_the_user_adds_to_an_interrupted_request_keeps_its_trim(link, provider):
    agent = work(ClaudeCode(link, login=True))
    link.wait(2 * HOUR)
    agent.say("Go on.")
    interrupted = link.prepare(*agent.request())
    link.engine.finish(interrupted, Ending(0))
    agent.say("[Request interrupted by user]")
    agent.step()
    assert interrupted.manifest.trim and provider.last.results[0].startswith("[Old output")


@pytest.mark.parametrize("token", TOKENS, ids=["fallback", "resumption"])
@pytest.mark.parametrize("appends", [False, True])
def test_a_request_with_a_token_has_the_prompt_and_betas_of_the_one_before(link, provider, token, appends):
    agent = ClaudeCode(link, login=True, betas=f"{BY_NAME},dropped")
    agent.run("pytest", build_log())
    work(agent).headers["anthropic-beta"] = BY_NAME
    agent.say("Go on.")
    retry = agent.fork()
    retry.headers = agent.headers
    agent.step(Turn("I cannot"))
    before = provider.last
    link.wait(2 * HOUR)
    link.restart()
    retry.extra |= token | {"model": "claude-opus-4-8"}
    path, headers, raw = retry.request()
    partial = [{"role": "assistant", "content": "I can"}] * appends
    body = json.loads(raw)
    exchange = link.prepare(path, headers, json.dumps(body | {"messages": body["messages"] + partial}).encode())
    expected = prompt_in(before.raw)
    assert prompt_in(exchange.body) == expected | {"messages": expected["messages"] + partial}
    assert exchange.headers["anthropic-beta"] == before.headers["anthropic-beta"] != BY_NAME


@pytest.mark.parametrize("token", TOKENS, ids=["fallback", "resumption"])
def test_a_scripts_first_request_gets_no_new_cache_marker_when_it_comes_with_a_token(link, provider, token):
    agent = Agent(link, cli=False)
    agent.step(Turn("I cannot"))
    agent.history = [Part("user", "Fix the build.")]
    agent.extra |= token
    assert prompt_in(link.prepare(*agent.request()).body) == prompt_in(provider.last.raw)


@pytest.mark.parametrize("thinks", [True, False])
def test_a_turn_that_is_generated_again_in_the_same_words_does_not_get_the_first_ones_trim(link, thinks):
    agent = work(ClaudeCode(link, login=True))
    length = len(agent.history)
    come_back(agent, 1, Turn("Done.", thinks=thinks))
    assert come_back(agent, 2 * HOUR).results[0].startswith("[Old output")
    del agent.history[length:]
    again = come_back(agent, 1, Turn("Done.", thinks=thinks))
    assert come_back(agent, 1).extends(again)


def test_nor_does_a_scripts_fork_with_another_system_prompt_and_the_same_reply(link, provider):
    provider.binds_reasoning = False
    agent = work(Agent(link, CHAT, cli=False))
    fork = agent.fork()
    fork.system += " Be brief."
    whole = come_back(agent, 1, Turn("Done."))
    assert come_back(fork, 2 * DAY, Turn("Done.")).results[0].startswith("[Old output")
    assert come_back(agent, 1).extends(whole)


def test_nor_does_such_a_fork_when_it_says_what_its_sibling_said(link, provider):
    provider.binds_reasoning = False
    agent = work(Agent(link, CHAT, cli=False))
    sibling = agent.fork()
    sibling.system = "Another."
    come_back(sibling, 2 * HOUR)
    assert link.manifest.trim
    come_back(agent, 0)
    assert not link.manifest.trim
