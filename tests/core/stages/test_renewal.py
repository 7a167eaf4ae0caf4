"""What is in use does not expire, and is not stored again more often than it has to be."""

import pytest

from headroom_core.conversation import keys
from headroom_core.store.base import DAY, Shelf
from tests.support.agent import Agent
from tests.support.dialects import HOUR, RESPONSES
from tests.support.outputs import build_log
from tests.support.provider import MARKER, Turn
from tests.support.today import ClaudeCode, Codex, come_back, work


@pytest.fixture
def written(store, monkeypatch):
    """The keys that are written from here on."""
    found = []
    write = store.write
    monkeypatch.setattr(store, "write", lambda add={}, put={}: found.extend(put) or write(add=add, put=put))
    return found


def test_originals_are_stored_again_once_an_hour_whatever_the_proxy_remembers(link, agent, written):
    address = keys.original(link.manifest.lines[0].hash)
    agent.step()
    for seconds, times in [(1, 0), (HOUR - 100, 0), (200, 1), (1, 1)]:
        link.restart()
        come_back(agent, seconds)
        assert written.count(address) == times


@pytest.mark.parametrize("source", ["result", "paste"])
def test_what_the_server_holds_stays_retrievable_through_weeks_of_restarts(link, provider, time_machine, source):
    time_machine.move_to(link.engine.clock())
    agent = Agent(link, RESPONSES, cli=False, held=True, stream=False)
    if source == "result":
        agent.run("pytest", build_log())
    else:
        agent.step(Turn("Show me."))
        agent.say(build_log())
    agent.step()
    assert MARKER.search(provider.last.parts[-1].text)
    for _ in range(8):
        time_machine.shift(5 * DAY)
        link.restart()
        before = come_back(agent, 0)
    agent.parent = None
    link.restart(trim=False)
    assert link.store.count(f"{Shelf.LEDGER}grant/") and come_back(agent, 0).extends(before)


def test_the_original_of_a_held_history_is_served_on_the_eighth_day(link, time_machine):
    time_machine.move_to(link.engine.clock())
    agent = Agent(link, RESPONSES, cli=False, held=True, stream=False)
    agent.run("pytest", build_log())
    agent.step()
    for _ in range(8):
        time_machine.shift(DAY)
        link.restart()
        come_back(agent, 0)
    agent.say("Show me that log.")
    assert agent.retrieve() == build_log()


def test_each_branch_that_is_resumed_gets_its_originals_back(link, provider, store):
    first = work(Codex(link, held=True), files=1)
    second = first.fork()
    second.say("Test.")
    second.run("pytest", build_log())
    second.step()
    store.clear(Shelf.ORIGINALS)
    provider.forget_responses()
    come_back(first, 8 * DAY)
    come_back(second, 60)
    second.say("Show me that log.")
    assert second.retrieve() == build_log()


def test_a_marker_that_a_summary_quotes_keeps_its_original(link, provider, time_machine):
    time_machine.move_to(link.engine.clock())
    agent = ClaudeCode(link)
    agent.run("pytest", build_log())
    agent.step()
    agent.history = []
    agent.say(f"Summary: see {MARKER.search(provider.last.results[0])[0]}")
    agent.step()
    for _ in range(2):
        time_machine.shift(5 * DAY)
        come_back(agent, 0)
    agent.say("Show me that log.")
    assert agent.retrieve() == build_log()
