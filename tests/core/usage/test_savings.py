"""What the statistics claim, against the difference between the mock's bills with and without us."""

import pytest

from headroom_core import manifests
from headroom_core.usage import learning
from headroom_core.usage.prices import load_prices, price_of
from headroom_core.usage.report import Report
from tests.support.agent import Agent
from tests.support.dialects import ANTHROPIC, CHAT, GEMINI, RESPONSES
from tests.support.links import Direct
from tests.support.outputs import build_log, records, source
from tests.support.provider import MARKER, Provider, Turn, retrieve


def report_of(store):
    report = Report(load_prices())
    for manifest in manifests(store):
        report.add(manifest)
    return report


def work(agent, turns=18, asks_back=()):
    """In the turns of `asks_back`, the model first retrieves the newest result if that has a marker."""
    provider = agent.link.provider

    def model(received):
        if turn in asks_back and (ticket := MARKER.search(received.results[-1])):
            return Turn(calls=[retrieve(hash=ticket[1])])
        return Turn(f"Step {turn}.", [("Bash", {"command": f"{command} {turn}"})])

    provider.policy = model
    for turn in range(turns):
        command, output = [("pytest", build_log), ("cat a.py", source), ("curl", records)][turn % 3]
        while agent.step(outputs=[output(turn)])[-1].name != "Bash":
            pass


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
    assert report.total.cost_saved_pct == pytest.approx(100 * (1 - provider.bill / direct.bill), abs=1)
    assert ("cache markers" in report.by["compressor"]) == (dialect is ANTHROPIC and not cli)


def test_the_cache_that_a_deep_edit_costs_is_charged(link, store, provider):
    direct = Provider()
    link.restart(deep_edits=True, deep_reads=40)
    for each in (Direct(direct), link):
        each.provider._fault = lambda *_: ""
        agent = Agent(each, CHAT)
        for number in range(3):
            agent.run(f"cat big{number}.py", source(90 + number, 1500))
        work(agent)
    report = report_of(store)
    assert report.by["compressor"]["cache rewritten"].net_dollars_saved < 0
    assert report.total.cost_saved_pct == pytest.approx(100 * (1 - provider.bill / direct.bill), abs=1)


def test_the_net_is_negative_when_nothing_is_shortened(link, store):
    agent = Agent(link)
    agent.run("ls", "a")
    agent.step()
    assert report_of(store).total.net_dollars_saved < 0


def test_an_unknown_model_shows_tokens_and_no_dollars(link, store):
    work(Agent(link, GEMINI), turns=3)
    total = report_of(store).total.plain()
    assert total["net_tokens_saved"] > 0
    assert total["net_dollars_saved"] is total["cost_saved_pct"] is None


@pytest.mark.parametrize(
    "name",
    ["claude-sonnet-4-5-20250929", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "anthropic/claude-sonnet-4.5"],
)
def test_a_price_is_found_under_a_models_other_names_but_not_guessed(name):
    assert price_of(load_prices(), name).input == 3
    assert price_of(load_prices(), name.replace("4", "9")) is None


def test_an_often_retrieved_shape_goes_out_gentler_after_learning_and_costs_less(link, store, provider):
    def bill(seed):
        before, agent = provider.bill, Agent(link, prompt=f"Task {seed}.")
        work(agent, asks_back=range(1, 18))
        return provider.bill - before

    Agent(link).step()  # So that both runs find the system prompt cached.
    dear = bill(1)
    learned = learning.parse_recommendations(learning.recommendations(learning.tally(manifests(store)), frozenset()))
    assert len(learned) == 1
    link.restart(gentler=learned)
    assert bill(2) < dear
    log, _, items = provider.last.results[:3]
    assert not MARKER.search(log) and len(items) < len(records(2))


def test_an_extra_turn_costs_money_but_no_context(link, store):
    work(Agent(link), turns=2, asks_back=(1,))
    total = report_of(store).total
    assert total.net_tokens_saved < total.context_tokens_saved - 1_000 and total.context_tokens < total.input_tokens
