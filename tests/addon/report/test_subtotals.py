import pytest

from headroom_core.usage.prices import Price
from headroom_core.usage.report import Report
from headroom_mitm.report import subtotals
from tests.core.usage.support import report_of, work
from tests.support.agent import Agent

DAY_S = 86_400


@pytest.fixture
def agent(link, monkeypatch):
    """Its conversation has gone on for three days, and there was one with a model that has no price."""
    monkeypatch.setattr(subtotals, "MIN_REQUESTS", 5)
    link.provider.clock.now -= 7 * DAY_S
    stranger = Agent(link)
    stranger.extra["model"] = "unheard-of"
    stranger.step()
    agent = Agent(link)
    for _ in range(3):
        link.wait(2 * DAY_S)
        work(agent, turns=3)
    return agent


def figures(report):
    return report.total.plain() | report.expenses() | report.levers() | report.skipped


def test_kept_subtotals_give_the_same_report_and_only_new_days_are_added_up(agent, store, monkeypatch):
    first = subtotals.report_on(store, {}, 0)
    assert figures(first) == pytest.approx(figures(report_of(store)))
    assert subtotals.path().stat().st_mode & 0o077 == 0
    agent.link.wait(2 * DAY_S)
    agent.step()
    expected = figures(report_of(store))
    added = []
    add = Report.add
    monkeypatch.setattr(Report, "add", lambda report, manifest: added.append(add(report, manifest)))
    second = subtotals.report_on(store, {}, 0)
    assert figures(second) == pytest.approx(expected)
    assert second.unpriced_models == ["unheard-of"]
    assert len(added) == 1


def test_new_prices_a_damaged_file_and_a_purge_are_noticed(agent, store, headroom):
    paid = subtotals.report_on(store, {}, 0).total.paid_dollars
    assert subtotals.report_on(store, {"claude-sonnet-4-5": Price(0, 0, 0)}, 0).total.paid_dollars == 0
    subtotals.path().write_bytes(subtotals.path().read_bytes()[:-9])
    assert subtotals.report_on(store, {}, 0).total.paid_dollars == paid
    headroom("purge", "--usage")
    assert not subtotals.path().exists()
    assert subtotals.report_on(store, {}, 0).total.requests == 0
