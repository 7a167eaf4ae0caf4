"""What the statistics claim, against the mock's bills with and without us, and against sums done by hand."""

import json

import pytest

from headroom_core.usage.accounts import Expense, Lever
from headroom_core.usage.manifest import THINKING, Action, CacheState, Drift, Line, Manifest, Share
from headroom_core.usage.prices import Price
from headroom_core.usage.report import Report
from headroom_core.wire.reply import Usage
from tests.core.usage.support import USERS, report_of, work, work_with_pauses
from tests.support import provider as mock
from tests.support.agent import Agent
from tests.support.dialects import ANTHROPIC, CHAT, RESPONSES
from tests.support.links import Direct
from tests.support.outputs import source
from tests.support.provider import Provider

# A dollar a token, so that sums can be done in the head.
LONG = Price(input=2e6, read=0.2e6, output=5e6, write=1.25)
PRICES = {"m": Price(input=1e6, read=0.1e6, output=5e6, write=1.25, write_long=2, above=200_000, long_context=LONG)}


def request(usage, **fields):
    return Manifest(1e9, "claude-code", "subscription", "anthropic", "m", "c", status=200, usage=[usage], **fields)


def reported(*requests):
    report = Report(PRICES)
    for each in (request(Usage(written=10_000), first=True, enrolled=True), *requests):
        report.add(each)
    return report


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


def test_a_warm_request_pays_for_the_first_prompt_the_history_new_input_and_output():
    usage = Usage(uncached=10, read=30_000, written_long=500, output=100)
    expenses = reported(request(usage, previous_input=30_000, other_usage=[("", Usage(uncached=7))])).expenses()
    expected = {
        Expense.FIRST_PROMPT: 1_000,
        Expense.HISTORY: 2_000,
        Expense.NEW_INPUT: 12_500 + 1_010,
        Expense.OUTPUT: 500,
        Expense.SIDE_WORK: 7,
    }
    assert expenses == pytest.approx(dict.fromkeys(Expense, 0) | expected)


@pytest.mark.parametrize(
    ("signs", "expense"),
    [
        ({"cache": CacheState.EXPIRED}, Expense.EXPIRED),
        ({"cache": CacheState.NEW_MODEL}, Expense.NEW_MODEL),
        ({"cache": CacheState.NEW_OPENING}, Expense.NEW_OPENING),
        ({"drift": [Drift("tools", "client")]}, Expense.NEW_OPENING),
        ({"drift": [Drift("message 2", "client")]}, Expense.NEW_HISTORY),
        ({"drift": [Drift("history", "headroom")]}, Expense.OUR_MISS),
        ({"cache": CacheState.WARM}, Expense.OTHER_MISS),
    ],
)
def test_a_miss_is_put_down_to_its_cause(signs, expense):
    expenses = reported(request(Usage(read=4_000, written=27_000), previous_input=30_000, **signs)).expenses()
    assert expenses[expense] == pytest.approx(26_000 * 1.25)
    assert expenses[Expense.NEW_INPUT] == pytest.approx(11_000 * 1.25)


def test_a_refresh_gets_no_credit_for_the_opening_that_stays_cached_anyway():
    cold = request(Usage(read=4_000, written=26_000), previous_input=29_000, cache=CacheState.EXPIRED)
    refresh = request(Usage(read=30_000), previous_input=30_000, refresh=True)
    bridged = request(Usage(read=30_000, written=100), previous_input=30_000, cache=CacheState.REFRESHED)
    report = reported(cold, refresh, bridged)
    assert report.levers()[Lever.REFRESHES] == pytest.approx(26_000 * 1.15)
    assert report.levers()[Lever.REFRESH_REQUESTS] == pytest.approx(-3_000)
    assert (report.total.requests, report.refreshes) == (3, 1)


def test_staying_under_a_long_context_tier_is_a_saving():
    usage = Usage(read=190_000, written=1_000)
    report = reported(request(usage, previous_input=190_000, carried=[Share("Bash", "log", 20_000)]))
    assert report.total.net_dollars_saved == pytest.approx((210_000 * 0.2 + 2_500) - (19_000 + 1_250))


def test_thinking_is_in_the_providers_tokens_already():
    before = request(Usage(read=10_000, written=1, output=50), previous_input=10_000)
    line = Line("Bash", Action.SHORTENED, "", ["log"], before=1_000, after=1_000)
    shows_scale = request(Usage(read=10_000, written=1_580), previous_input=10_000, lines=[line])
    carried = [Share("Bash", "log", 1_000), Share(THINKING, "deep", 1_000)]
    report = reported(before, shows_scale, request(Usage(read=11_580), previous_input=11_580, carried=carried))
    assert {tool: row.net_tokens_saved for tool, row in report.rows("tool")} == {"Bash": 1_500, THINKING: 1_000}
