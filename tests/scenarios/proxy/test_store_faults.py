"""What happens to the store under a running proxy, or to a large one at start-up, rewrites no history."""

import secrets
import sqlite3
from contextlib import closing
from pathlib import Path

from headroom_core.conversation import keys
from headroom_core.store.base import DAY
from tests.core.store.support import age
from tests.support.agent import Agent
from tests.support.links import Https
from tests.support.outputs import build_log
from tests.support.processes import eventually
from tests.support.provider import MARKER


def begun(link, seed=0):
    agent = Agent(link)
    agent.run("pytest", build_log(seed))
    agent.step()
    return agent


def goes_on(agent, link):
    """Whether a conversation's next request has its marker. The provider refuses a rewritten history."""
    agent.link = link
    agent.say("Go on.")
    agent.step()
    return bool(MARKER.search(link.provider.last.results[0]))


def test_a_conversation_is_resumed_while_writes_are_failing(link, store, server, start_proxy):
    agent = begun(link)
    proxy = start_proxy()
    with closing(sqlite3.connect(store.name)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        Agent(Https(server, proxy), prompt="Write a title.").step()
        assert "cannot be used" in proxy.log
        assert goes_on(agent, Https(server, proxy))
    eventually(lambda: f"{store.name} is back" in proxy.log)
    assert goes_on(agent, link)


def test_conversations_go_on_while_a_proxy_evicts_at_start_up(link, store, server, start_proxy):
    for _ in range(200):
        name = secrets.token_hex(12)
        store.write(put={keys.entry(name, str(n)): bytes(2000) for n in range(50)})
    age(store, DAY)
    agent = begun(link)
    proxy = start_proxy(store_mb=2)
    through_proxy = Https(server, proxy)

    def is_evicted():
        assert goes_on(agent, through_proxy)
        return Path(store.name).stat().st_size <= 2 << 20

    eventually(is_evicted, 60)
    assert goes_on(agent, link)


def test_a_store_that_is_deleted_under_a_proxy_is_made_again(home, link, server, start_proxy, headroom):
    proxy = start_proxy()
    earlier = begun(Https(server, proxy), 1)
    for path in home.glob(".local/state/headroom/store.db*"):
        path.unlink()
    later = begun(Https(server, proxy), 2)
    assert goes_on(earlier, Https(server, proxy))
    headroom("pause")
    assert not goes_on(begun(Https(server, proxy), 3), Https(server, proxy))
    assert proxy.log.count("deleted or replaced") == 1
    proxy.kill()
    assert goes_on(earlier, link)
    assert goes_on(later, link)
