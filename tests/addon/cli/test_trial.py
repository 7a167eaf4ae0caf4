import json
import re
from itertools import cycle
from unittest import mock

import pytest

from headroom_core.store import users
from tests.support.agent import Agent, converse
from tests.support.dialects import CHAT, HOUR, RESPONSES
from tests.support.links import Https, InProcess, WebSocket
from tests.support.outputs import build_log
from tests.support.processes import eventually
from tests.support.provider import MARKER, Turn
from tests.support.today import ClaudeCode, Codex, come_back, work

EDIT = ("Edit", {"file_path": "a.py"})


def draw(held_out):
    """Fixes the lot of the sessions that begin in this process."""
    return mock.patch("random.random", return_value=0.0 if held_out else 0.999)


@pytest.fixture
def report(headroom):
    return lambda *options: json.loads(headroom("trial", "--json", *options).stdout)


def test_it_is_off_until_it_is_started_and_after_it_has_ended(headroom, link):
    assert "headroom trial start" in headroom("trial", check=False).stderr
    assert "No trial is running" in headroom("trial", "end", check=False).stderr
    ClaudeCode(link).step()
    assert link.manifest.member is None
    headroom("trial", "start")
    assert "First `headroom trial end`" in headroom("trial", "start", check=False).stderr
    ClaudeCode(link).step()
    assert link.manifest.member
    assert "cannot tell yet" in headroom("trial", "end").stdout
    ClaudeCode(link).step()
    assert link.manifest.member is None


def test_starting_says_what_it_will_cost(headroom, link):
    agent = ClaudeCode(link)
    agent.run("pytest", build_log(lines=5000))
    agent.step()
    said = " ".join(headroom("trial", "start", "--share", "20").stdout.split())
    weekly, saved = re.search(r"forgoes 20% .* about \$(\S+) a week .* saved \$(\S+) in 1 day", said).groups()
    assert float(weekly) == pytest.approx(float(saved) * 7 * 0.2, abs=0.02)


def test_about_that_share_is_held_out(headroom, link, report):
    headroom("trial", "start", "--share", "20")
    for _ in range(200):
        ClaudeCode(link).step()
    sessions = report()["sessions"]
    assert sum(sessions.values()) == 200 and 12 < sessions["held_out"] < 72


@pytest.mark.parametrize("client", [ClaudeCode, Codex])
def test_a_held_out_session_gets_no_edit_beta_refresh_or_trim(headroom, link, provider, client):
    headroom("trial", "start")
    with draw(held_out=True):
        agent = client(link)
        agent.run("pytest", build_log())
    agent.headers["anthropic-beta"] = "another-2026-01-01"
    work(agent, files=24)
    link.wait(3 * HOUR)
    agent.say("Go on.")
    _, headers, body = agent.request()
    agent.step()
    assert (provider.last.headers, provider.last.raw) == (headers, body)
    assert not any(manifest.refresh for manifest in link.manifests)
    assert all(manifest.usage for manifest in link.manifests)
    assert "held this session out" in headroom("audit", "last").stdout


@pytest.mark.parametrize("held_out", [True, False])
def test_subagents_and_forks_are_in_their_sessions_group_on_any_proxy(headroom, link, provider, store, held_out):
    headroom("trial", "start")
    with draw(held_out):
        agent = ClaudeCode(link)
        agent.step()
    member = link.manifest.member
    agent.link = other = InProcess(provider, store)
    fork = agent.fork()
    come_back(fork, 1)
    for parent in (agent, fork):
        child = parent.subagent("Look into it.")
        with draw(not held_out):
            child.run("pytest", build_log())
        child.step()
        assert bool(MARKER.search(provider.last.results[0])) != held_out
    assert {manifest.member for manifest in other.manifests} == {member}


def test_a_prewarm_before_a_held_out_session_is_untouched_too(headroom, link, provider):
    headroom("trial", "start")
    with draw(held_out=True):
        agent = Agent(link, RESPONSES)
        path, headers, body = agent.request()
        prewarm = json.dumps(json.loads(body) | {"generate": False}).encode()
        link.send(path, headers, prewarm)
        agent.step()
    assert [received.raw for received in provider.received] == [prewarm, body]


def test_a_session_that_is_older_than_the_trial_stays_out_with_its_subagents(headroom, link, report):
    agent = ClaudeCode(link)
    agent.step()
    headroom("trial", "start")
    come_back(agent, 1)
    agent.subagent("Look into it.").step()
    ClaudeCode(link).subagent("Its session began without the proxy.").step()
    assert not any(manifest.member for manifest in link.manifests)
    assert report()["sessions"] == {"with_headroom": 0, "held_out": 0}


def test_it_counts_each_thing_once_and_adds_up_the_bill(headroom, link, provider, report):
    headroom("trial", "start")
    with draw(held_out=True):
        agent = Codex(link)
        agent.tools.append("Edit")
        agent.run("make", "Exit code: 2\nOutput:\nNo rule.")
    agent.run("make", "Exit code: 0\nOutput:\nError: none.")
    agent.step(Turn(calls=[EDIT, ("Edit", {"file_path": "b.py"})]), outputs=["Error: no such text.", "Done."])
    link.send(*agent.request())
    agent.say("<turn_aborted>\nThe user interrupted.</turn_aborted>")
    agent.say("No, not that.")
    agent.step()
    found = {name: measure["held_out"] for name, measure in report()["measures"].items()}
    assert found == pytest.approx(
        {
            "cost_per_prompt": provider.bill / 2,
            "cost_per_request": provider.bill / 5,
            "requests_per_prompt": 5 / 2,
            "failed_edits": 1 / 2,
            "repeated_calls": 1 / 4,
            "tool_errors": 2 / 4,
            "interruptions": 1 / 2,
        }
    )


def test_a_retrieval_is_a_repeat_and_no_error_and_a_subagents_task_is_no_prompt(headroom, link, report):
    headroom("trial", "start")
    with draw(held_out=False):
        agent = ClaudeCode(link)
        agent.run("pytest", build_log())
    agent.retrieve()
    agent.subagent("Look into it.").step()
    found = {name: measure["with_headroom"] for name, measure in report()["measures"].items()}
    assert (found["repeated_calls"], found["tool_errors"], found["requests_per_prompt"]) == (1 / 2, 0, 4)


def test_a_retrieval_in_a_hidden_round_is_a_repeat_too(headroom, link, report):
    headroom("trial", "start")
    with draw(held_out=False):
        converse(Agent(link, CHAT))
    assert report()["measures"]["repeated_calls"]["with_headroom"] == 1 / 2


def test_a_worse_agent_is_reported_as_readily_as_a_lower_bill(headroom, link):
    headroom("trial", "start")
    for number in range(24):
        with draw(held_out=number % 2):
            agent = ClaudeCode(link, login=True)
            agent.tools.append("Edit")
            agent.run("pytest", build_log(number, 600))
        agent.step(Turn(calls=[EDIT] * 3), outputs=["Done." if number % 2 else "Error: no such text."] * 3)
        agent.step()
    text = headroom("trial").stdout
    conclusion = " ".join(text.split("\n\n")[0].split())
    assert "cost per prompt: lower" in conclusion and "failed edits per 100 edits: higher" in conclusion
    assert "12 sessions with Headroom, 12 held out" in text and "Plan usage per prompt" in text
    assert re.search(r"Requests per prompt .* about \d+ more", text)
    assert re.search(r"Interruptions .* too few yet", text)


def test_a_model_without_a_price_is_said_to_be_left_out(headroom, link):
    headroom("trial", "start")
    agent = Agent(link)
    agent.extra["model"] = "homemade"
    agent.step()
    assert "leave out 1 session with a model that has no price" in headroom("trial").stdout


def test_it_adds_up_across_users_and_stops_counting_when_it_ends(headroom, provider, store, report):
    for name in ("alice", "bob"):
        users.enrol(store, name)
    headroom("trial", "start")
    agents = [ClaudeCode(InProcess(provider, users.of_user(store, name))) for name in ("alice", "bob", "bob")]
    with draw(held_out=True):
        for agent in agents:
            agent.step()
    assert report("--user", "alice")["sessions"]["held_out"] == 1
    ended = report("end")
    assert ended["sessions"]["held_out"] == 3
    come_back(agents[0], 1)
    assert report() == ended


def test_real_proxies_on_one_store_send_held_out_sessions_byte_for_byte(
    headroom, server, provider, redis, start_proxy, report
):
    proxies = cycle([start_proxy(store=redis.url) for _ in range(2)])
    headroom("trial", "start", "--store", redis.url)
    untouched = []
    for new_agent in (
        lambda proxy: ClaudeCode(Https(server, proxy)),
        lambda proxy: Codex(WebSocket(server, proxy), held=True),
        lambda proxy: Agent(Https(server, proxy), cli=False),
        lambda proxy: Agent(Https(server, proxy), CHAT),
    ):
        groups = []
        while len(set(groups)) < 2:
            assert len(groups) < 30
            agent = new_agent(next(proxies))
            alike = [sent_as_it_is(agent, provider, number) for number in range(3)]
            assert all(alike) or MARKER.search(provider.last.results[-1])
            groups.append(all(alike))
        untouched += groups
    expected = {"held_out": untouched.count(True), "with_headroom": untouched.count(False)}
    eventually(lambda: report("--store", redis.url)["sessions"] == expected)
    assert report("--store", redis.url)["measures"]["cost_per_request"]["held_out"] > 0


def sent_as_it_is(agent, provider, number):
    """Whether the provider gets the agent's next request, headers and body, as it was."""
    _, headers, body = agent.request()
    agent.run(f"pytest {number}", build_log(number))
    if isinstance(agent.link, WebSocket):
        body = b'{"type":"response.create",' + body[1:]
    return provider.last.raw == body and headers.items() <= provider.last.headers.items()


@pytest.mark.parametrize("client", [ClaudeCode, Codex])
@pytest.mark.parametrize("held", [False, True])
def test_the_same_work_is_counted_alike_in_both_groups(headroom, link, report, client, held):
    headroom("trial", "start")
    for held_out in (True, False):
        with draw(held_out):
            agent = client(link, held=held)
            agent.run("pytest", f"Exit code: 1\nOutput:\n{build_log()}")
        agent.run("ls", "a.py")
        come_back(work(agent, files=24), 3 * HOUR)
        assert bool(link.manifest.trim) != held_out
        agent.say("Once more.")
        for command in ("pytest", "ls", "ls"):
            agent.run(command, "ok")
        agent.step()
    counted = {name: measure for name, measure in report()["measures"].items() if "cost" not in name}
    assert counted["repeated_calls"]["held_out"] == 2 / 29
    assert all(measure["with_headroom"] == measure["held_out"] for measure in counted.values())
