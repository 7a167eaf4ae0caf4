"""Refreshes through a real proxy. A rehearsal makes the first one due after two seconds."""

from tests.support.links import Https
from tests.support.processes import eventually
from tests.support.today import API_KEY, ClaudeCode


def refreshes(provider):
    return [received for received in provider.received if received.body["max_tokens"] == 0]


def test_a_refresh_is_sent_with_the_clients_key_and_our_name_and_is_logged(server, start_proxy, provider, home):
    proxy = start_proxy(rehearsal="true")
    login = ClaudeCode(Https(server, proxy), login=True)
    login.run("sleep 9", "")
    agent = ClaudeCode(Https(server, proxy, coding="gzip"))
    agent.run("sleep 9", "")
    sent = provider.last
    eventually(lambda: "cache refresh by Headroom" in proxy.log)

    (refresh,) = refreshes(provider)
    assert refresh.body == sent.body | {"max_tokens": 0, "stream": False} and refresh.read == sent.size
    assert refresh.headers["x-api-key"] == API_KEY
    assert refresh.headers["user-agent"] == sent.headers["user-agent"] + " headroom-refresh"
    assert not [path for path in home.rglob("*") if path.is_file() and API_KEY.encode() in path.read_bytes()]
