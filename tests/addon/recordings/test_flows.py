import pytest

from headroom_mitm.recordings import files
from tests.support.agent import Agent, converse
from tests.support.links import Https
from tests.support.processes import eventually


@pytest.mark.parametrize("cli", [True, False], ids=["in place", "hidden round"])
def test_flows_that_are_saved_beside_the_addon_keep_their_responses(home, server, start_proxy, cli):
    proxy = start_proxy("-w", home / "flows")
    converse(Agent(Https(server, proxy), cli=cli))
    eventually(lambda: proxy.log.count("client connect") == proxy.log.count("client disconnect"))
    assert {each.events[-1]["type"] for each in files.read(home / "flows")} == {"message_stop"}
