"""What the statistics claim, against the mock's bills with and without us."""

import json

import pytest

from headroom_core.usage.accounts import Lever
from tests.core.usage.support import USERS, report_of, work, work_with_pauses
from tests.support import provider as mock
from tests.support.agent import Agent
from tests.support.dialects import ANTHROPIC, CHAT, RESPONSES
from tests.support.links import Direct
from tests.support.outputs import source
from tests.support.provider import Provider
from tests.support.today import ClaudeCode


def saved_pct(provider, direct):
    return pytest.approx(100 * (1 - provider.bill / direct.bill), abs=1)


@pytest.mark.parametrize("asks_back", [(), (4, 10)], ids=["", "retrievals"])
@pytest.mark.parametrize(
    ("dialect", "cli", "held"),
    [(ANTHROPIC, True, False), (ANTHROPIC, False, False), (RESPONSES, True, True), (CHAT, False, False)],
    ids=["claude", "no markers", "codex", "chat"],
)
def test_the_net_saving_is_within_a_point_of_the_difference_in_bills(
    link, store, provider, dialect, cli, held, asks_back
):
    direct = Provider()
    for each in (Direct(direct), link):
        work(Agent(each, dialect, cli=cli, held=held), asks_back=asks_back)
    report = report_of(store)
    assert report.retrievals == len(asks_back)
    assert report.total.paid_dollars == pytest.approx(provider.bill)
    assert report.total.cost_saved_pct == saved_pct(provider, direct)
    assert (report.levers()[Lever.MARKERS] > 0) == (dialect is ANTHROPIC and not cli)


@pytest.mark.parametrize("user", USERS)
def test_it_is_so_with_refreshes_and_trims_too(link, store, provider, user):
    direct = Provider()
    for each in (Direct(direct), link):
        work_with_pauses(each, user)
    report = report_of(store)
    levers = report.levers()
    assert levers[Lever.TRIMS] > 0
    assert (levers[Lever.REFRESHES] > -levers[Lever.REFRESH_REQUESTS] > 0) == (user == "claude-key")
    assert sum(report.expenses().values()) == pytest.approx(provider.bill)
    assert report.total.cost_saved_pct == saved_pct(provider, direct)


def test_it_is_so_where_the_provider_counts_more_tokens_than_we_do(link, store, provider, monkeypatch):
    count = mock.count
    monkeypatch.setattr(mock, "count", lambda text: round(1.6 * count(text)))
    direct = Provider()
    for each in (Direct(direct), link):
        agent = Agent(each)
        agent.run("curl", json.dumps([{"id": n, "title": f"Item {n}"} for n in range(90)], indent=4))
        work(agent)
    assert report_of(store).total.cost_saved_pct == saved_pct(provider, direct)


def test_the_cache_that_a_deep_edit_costs_is_charged(link, store, provider):
    direct = Provider()
    link.restart(deep_edits=True, deep_reads=40)
    for each in (Direct(direct), link):
        each.provider.binds_reasoning = False
        agent = Agent(each, CHAT)
        for number in range(12):
            agent.run(f"cat big{number}.py", source(90 + number, 200))
        work(agent)
    report = report_of(store)
    assert report.levers()[Lever.REWRITES] < 0
    assert report.total.cost_saved_pct == saved_pct(provider, direct)


def test_the_net_is_negative_when_nothing_is_shortened(link, store):
    agent = Agent(link)
    agent.run("ls", "a")
    agent.step()
    assert report_of(store).total.net_dollars_saved < 0


def test_an_extra_turn_costs_money_but_no_context(link, store):
    work(Agent(link), turns=2, asks_back=(1,))
    total = report_of(store).total
    assert total.net_tokens_saved < total.context_tokens_saved - 1_000
    assert total.context_tokens < total.input_tokens


@pytest.mark.parametrize(("client", "changed"), [(Agent, 1), (ClaudeCode, 0)], ids=["tool first", "tool later"])
def test_a_cold_start_with_our_tool_in_the_opening_is_counted(link, store, client, changed):
    work(client(link), turns=2)
    assert report_of(store).changed_openings == changed
