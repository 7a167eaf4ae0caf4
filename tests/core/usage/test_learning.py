from headroom_core.conversation.usage_records import manifests
from headroom_core.usage import learning
from tests.core.usage.support import work
from tests.support.agent import Agent
from tests.support.outputs import records
from tests.support.provider import MARKER


def test_an_often_retrieved_shape_goes_out_gentler_after_learning_and_costs_less(link, store, provider):
    def bill(seed):
        before = provider.bill
        work(Agent(link, prompt=f"Task {seed}."), asks_back=range(1, 18))
        return provider.bill - before

    Agent(link).step()  # So that both runs find the system prompt cached.
    dear = bill(1)
    learned = learning.parse_recommendations(learning.recommendations(learning.tally(manifests(store)), frozenset()))
    assert len(learned) == 1
    link.restart(gentler=learned)
    assert bill(2) < dear
    log, _, items = provider.last.results[:3]
    assert not MARKER.search(log)
    assert len(items) < len(records(2))
