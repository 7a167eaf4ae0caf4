"""The client's opening is not ours to change: where the API allows it, our tool comes with the first marker."""

import json

import pytest

from headroom_core.conversation import keys
from tests.support.dialects import Part
from tests.support.outputs import build_log, records
from tests.support.provider import MARKER, Turn
from tests.support.today import BY_NAME, INLINE, ClaudeCode, Codex, come_back

CLIENTS = {
    "by name": lambda link: ClaudeCode(link),
    "inline": lambda link: ClaudeCode(link, betas=f"{BY_NAME},{INLINE}"),
    "thread, by name": lambda link: ClaudeCode(link, held=True),
    "thread, inline": lambda link: ClaudeCode(link, held=True, betas=INLINE),
    "codex": lambda link: Codex(link),
    "codex, held": lambda link: Codex(link, held=True),
}


@pytest.fixture(params=CLIENTS)
def agent(request, link):
    return CLIENTS[request.param](link)


def place_of_tool(received):
    (position,) = [
        n for n, part in enumerate(received.parts) if part.name == "headroom_retrieve" and part.kind == "tool"
    ]
    return position


def test_the_tool_comes_just_after_the_first_marker_and_stays_there(agent, link, provider):
    agent.run("curl items", records())
    agent.run("pytest a", build_log(1))
    assert provider.last.tools == ["Bash", "Read"]
    agent.run("pytest b", build_log(2))
    declaring = provider.last
    assert MARKER.search(declaring.parts[place_of_tool(declaring) - 1].text)
    assert link.manifest.declares_late and not link.manifest.drift

    link.restart()
    assert agent.retrieve() == build_log(1)
    assert not link.manifest.declares_late
    agent.parent = None
    assert come_back(agent, 0).extends(declaring)
    assert place_of_tool(provider.last) == place_of_tool(declaring)


@pytest.mark.parametrize("name", [name for name in CLIENTS if name != "thread, by name"])
def test_a_conversation_without_edits_is_byte_for_byte_the_clients(link, provider, name):
    agent = CLIENTS[name](link)
    for _ in range(3):
        sent = agent.request()[2]
        agent.run("ls", "a.py")
        assert provider.last.raw == sent
    assert not link.manifest.carried


def test_the_tool_goes_before_the_clients_own_system_message(link):
    agent = ClaudeCode(link)
    agent.run("pytest", build_log())
    path, headers, raw = agent.request()
    body = json.loads(raw)
    body["messages"].append({"role": "system", "content": "The date has changed."})
    *_, result, ours, theirs = json.loads(link.prepare(path, headers, json.dumps(body).encode()).body)["messages"]
    assert (result["role"], ours["content"][0]["type"], theirs) == ("user", "tool_addition", body["messages"][-1])


@pytest.mark.parametrize(
    ("model", "betas"), [("claude-sonnet-5", BY_NAME), ("glm-6", BY_NAME), ("claude-opus-5-6", "")]
)
def test_where_the_model_or_the_betas_do_not_allow_it_the_tool_is_there_from_the_start(link, provider, model, betas):
    agent = ClaudeCode(link, betas=betas)
    agent.extra["model"] = model
    agent.step()
    assert provider.last.tools == ["Bash", "Read", "headroom_retrieve"]


def test_a_change_to_a_model_without_system_messages_moves_the_tool_to_the_start(link, provider):
    agent = ClaudeCode(link)
    agent.run("pytest", build_log())
    agent.step()
    agent.extra["model"] = "claude-sonnet-4-5"
    agent.history = [part for part in agent.history if part.kind != "thinking"]
    assert place_of_tool(come_back(agent, 0)) == 2


def test_a_conversation_that_was_given_the_tool_at_its_start_keeps_it_there(link, provider):
    agent = ClaudeCode(link, betas="")
    agent.run("pytest", build_log())
    first = provider.last
    assert b"late" not in link.store.get([keys.terms(link.manifest.conversation)]).popitem()[1]
    agent.headers["anthropic-beta"] = BY_NAME
    link.restart()
    assert agent.retrieve() == build_log()
    assert provider.last.extends(first) and place_of_tool(provider.last) == 2


@pytest.mark.parametrize("forks", [False, True], ids=["", "after a fork"])
def test_a_subagent_that_is_handed_a_marker_gets_the_tool_and_the_original(link, provider, forks):
    parent = ClaudeCode(link)
    parent.run("pytest", build_log())
    parent.step()
    marker = MARKER.search(provider.last.results[0])
    if forks:
        parent = parent.fork()
        come_back(parent, 0)
    assert parent.subagent(f"Look into {marker[0]}.").retrieve(hash=marker[1]) == build_log()
    assert "headroom_retrieve" in provider.last.tools


def test_a_summary_that_quotes_a_marker_keeps_the_tool(link, provider):
    agent = ClaudeCode(link)
    agent.run("pytest", build_log())
    agent.step(Turn("Seen."))
    marker = MARKER.search(provider.last.results[0])
    agent.history = [Part("user", f"Summary: the log is {marker[0]}.")]
    assert agent.retrieve(hash=marker[1]) == build_log()
    assert "headroom_retrieve" in provider.last.tools


def test_a_conversation_that_began_while_paused_is_shortened_after_resume(link, provider):
    link.restart(paused=True)
    agent = ClaudeCode(link)
    agent.run("pytest", build_log())
    link.restart()
    assert agent.retrieve() == build_log()


def test_a_model_that_cannot_take_it_late_gets_no_tool_that_nothing_needs(link, provider):
    agent = ClaudeCode(link)
    agent.step(Turn("Hello."))
    agent.extra["model"] = "claude-sonnet-4-5"
    agent.say("Test.")
    agent.run("pytest", build_log())
    agent.step()
    assert provider.last.tools == ["Bash", "Read"] and not MARKER.search(provider.last.results[0])


def test_a_summary_keeps_the_tool_also_where_compaction_kept_the_last_call(link, provider):
    agent = ClaudeCode(link)
    agent.run("pytest", build_log())
    agent.run("ls", "a.py")
    marker = MARKER.search(provider.last.results[0])
    agent.history = [Part("user", f"Summary: the log is {marker[0]}."), *agent.history[-2:]]
    assert agent.retrieve(hash=marker[1]) == build_log()
    assert "headroom_retrieve" in provider.last.tools
