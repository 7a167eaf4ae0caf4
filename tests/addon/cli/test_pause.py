"""`pause` and `resume`."""

from headroom_core.conversation import keys
from tests.support.agent import Agent
from tests.support.outputs import build_log
from tests.support.provider import MARKER


def test_a_pause_stops_new_edits_and_keeps_the_old_ones(headroom, link, provider):
    agent = Agent(link)
    agent.run("pytest a", build_log(1))
    agent.run("pytest b", build_log(2))
    headroom("pause")
    agent.run("pytest c", build_log(3))
    assert headroom("resume").stdout == "Resumed.\n"
    agent.step()
    assert [bool(MARKER.search(result)) for result in provider.last.results] == [True, False, True]


def test_resume_forgets_refusals_and_says_if_an_option_still_pauses(headroom, store):
    store.write(put={keys.refusals("a client"): b"{}"})
    assert "still set" in headroom("resume", "--set", "headroom_paused=true").stdout
    assert not store.count(keys.REFUSALS)
