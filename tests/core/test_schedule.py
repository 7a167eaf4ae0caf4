from dataclasses import replace

import pytest

from headroom_core import schedule
from headroom_core.schedule import Schedule
from tests.support.today import ClaudeCode, come_back, work


@pytest.fixture
def ended(link):
    """Two turns of one agent, and then one of another. Each has left a refresh."""
    agent = work(ClaudeCode(link), files=6)
    first = link.exchange
    come_back(agent, 10)
    second = link.exchange
    work(ClaudeCode(link), files=6, first=6)
    return first, second, link.exchange


def taken(waiting):
    return [each.context for each in iter(lambda: waiting.take_due(float("inf")), None)]


def test_each_agent_waits_with_its_latest_request_and_the_earliest_is_due_first(ended):
    waiting = Schedule()
    for number in (2, 1, 0):
        waiting.on_end(ended[number], number)
    assert waiting.next_due == ended[1].refresh.due_at and not waiting.take_due(waiting.next_due - 1)
    assert taken(waiting) == [1, 2] and waiting.next_due is None


def test_an_agents_next_request_ends_its_wait_and_a_chore_does_not(ended):
    waiting = Schedule()
    waiting.on_end(ended[0], 0)
    waiting.on_end(ended[2], 2)
    waiting.on_sending(ended[1])
    waiting.on_sending(replace(ended[2], owner=""))
    assert taken(waiting) == [2]


def test_the_oldest_goes_when_the_bodies_are_too_large_together(ended, monkeypatch):
    monkeypatch.setattr(schedule, "MAX_WAITING_BYTES", 1.5 * len(ended[0].body))
    waiting = Schedule()
    for number, exchange in enumerate(ended):
        waiting.on_end(exchange, number)
    assert taken(waiting) == [2]
