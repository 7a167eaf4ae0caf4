import pytest

from tests.support.outputs import build_log
from tests.support.today import ClaudeCode


@pytest.fixture
def agent(link):
    """One result has gone out shortened, and a second waits."""
    agent = ClaudeCode(link)
    agent.run("pytest a", build_log(1))
    agent.run("pytest b", build_log(2))
    return agent


@pytest.fixture
def ready(link, agent):
    """The agent's next request, as the stages leave it before it is sent."""
    return link.prepare(*agent.request()).outgoing
