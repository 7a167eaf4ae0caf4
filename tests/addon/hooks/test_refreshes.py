"""Refreshes through a real proxy. A rehearsal makes the first one due after two seconds."""

from tests.support.background import OpenRun
from tests.support.links import Https
from tests.support.processes import ROOT, Mitmproxy, eventually
from tests.support.today import API_KEY, ClaudeCode, work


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


def test_a_client_whose_run_has_ended_gets_none(server, provider, home, started):
    left, staying = (started(OpenRun(home, server, "--set", "headroom_rehearsal=true")) for _ in range(2))
    left.end()
    ClaudeCode(left.link, prompt="Left.").run("sleep 9", "")
    ClaudeCode(staying.link, prompt="Staying.").run("sleep 9", "")
    waiting = provider.last
    eventually(lambda: any(received.parts == waiting.parts for received in refreshes(provider)))
    assert len(refreshes(provider)) == 1


def test_one_refresh_follows_another(server, provider, home, started):
    (home / "ahead").write_text("0")
    proxy = started(Mitmproxy(home, server, script=ROOT / "tests/support/clocked_addon.py"))
    work(ClaudeCode(Https(server, proxy)), files=6)
    paused = provider.last
    for number in (1, 2):
        (home / "ahead").write_text(str(281 * number))
        # The end of a request that leaves a refresh makes the proxy look at the clock.
        work(ClaudeCode(Https(server, proxy)), files=5, first=10 * number)
        eventually(lambda n=number: [each.parts for each in refreshes(provider)].count(paused.parts) == n)
