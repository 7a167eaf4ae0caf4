"""Starting, modes, restarts, and several proxies."""

import http.client
import random
import re
import socket
import subprocess
import threading
import urllib.request
from contextlib import suppress

import certifi
import pytest

from headroom_mitm.trust import bundles
from tests.support.agent import Agent, converse
from tests.support.dialects import RESPONSES
from tests.support.links import Https
from tests.support.outputs import build_log, records
from tests.support.processes import BIN, ROOT, bare_environment, eventually, free_port
from tests.support.provider import MARKER, Turn, retrieve

LOG = build_log()


def test_the_start_up_log_names_each_clients_variables(proxy):
    assert f"HTTPS_PROXY={proxy.url}" in proxy.log
    assert f"NODE_EXTRA_CA_CERTS={proxy.ca_file}" in proxy.log
    for name in ("CODEX_CA_CERTIFICATE", "SSL_CERT_FILE"):
        trusted = bundles.read(re.search(f"{name}=(.*?)  #", proxy.log)[1])
        assert {*bundles.read(proxy.ca_file), *bundles.read(certifi.where())} <= set(trusted)


@pytest.mark.parametrize(
    ("argument", "sentence"),
    [
        ("headroom_profile=fast", "headroom_profile should be one of: lossless, default, aggressive."),
        ("headroom_deep_reads=many", "headroom_deep_reads: not an integer"),
        ("headroom_puased=true", "There is no option headroom_puased."),
        ("headroom_hosts=not a host", "Each of headroom_hosts should look like"),
        ("headroom_store=postgres://u:hunter2@db", "The store URL should start with"),
        ("headroom_store=sqlite:///", "is not a file."),
        ("listen_host=0.0.0.0", "Listening beyond loopback needs proxy authentication"),
    ],
)
def test_a_bad_option_stops_start_up_with_one_sentence(home, argument, sentence):
    # With no server, nothing listens even for a moment.
    command = [BIN / "mitmdump", "-q", "--no-server", "-s", ROOT / "headroom_addon.py", "--set", argument]
    done = subprocess.run(command, env=bare_environment(home), capture_output=True, text=True, timeout=60)
    (line,) = done.stdout.splitlines()
    assert done.returncode == 1 and sentence in line and "hunter2" not in line


def test_upstream_mode_carries_hidden_rounds_too(server, start_proxy):
    company = start_proxy("--proxyauth", "u:p", "--ignore-hosts", ".*", addon=False)
    proxy = start_proxy("--mode", f"upstream:{company.url}", "--upstream-auth", "u:p")
    converse(Agent(Https(server, proxy), cli=False))
    assert company.log.count("server connect") == 2


def test_reverse_mode(server, start_proxy):
    proxy = start_proxy("--mode", f"reverse:{server.url}", hosts="other.example")
    link = Https(server)
    link.connection = http.client.HTTPConnection("127.0.0.1", proxy.port)
    converse(Agent(link, cli=False))


def test_a_response_may_be_silent_for_longer_than_mitmproxys_ten_minutes(home):
    command = [BIN / "mitmdump", "--no-server", "-s", ROOT / "headroom_addon.py", "-s", home / "probe.py"]
    probe = (
        "from mitmproxy import ctx\ndef running():\n print('timeout', ctx.options.tcp_timeout); ctx.master.shutdown()"
    )
    (home / "probe.py").write_text(probe)
    done = subprocess.run(command, env=bare_environment(home), capture_output=True, text=True, timeout=60)
    assert int(done.stdout.split("timeout ")[1].split()[0]) >= 3600


def test_the_timeout_is_what_ends_a_silent_response(server, start_proxy, provider):
    link = Https(server, start_proxy("--set", "tcp_timeout=1"))
    provider.script.append(Turn(before_end=threading.Event()))
    with pytest.raises((OSError, http.client.HTTPException)):
        link.send(*Agent(link).request())


def test_two_proxies_on_one_redis_take_turns_and_resolve_each_others_markers(server, start_proxy, redis, provider):
    links = [Https(server, start_proxy(store=redis.url, profile=profile)) for profile in ("default", "aggressive")]
    for options in ({}, {"cli": False}, {"dialect": RESPONSES, "held": True}):
        agent = Agent(links[0], **options)
        agent.run("pytest 0", build_log(0))
        for turn in range(1, 7):
            before, agent.link = provider.last, links[turn % 2]
            agent.run(f"pytest {turn}", build_log(turn))
            assert provider.last.extends(before)
        for number, result in enumerate(provider.last.results[:2]):
            agent.link = links[number]  # The one that did not make the view.
            asker = agent.subagent("Look.") if agent.cli else agent
            assert asker.retrieve(hash=MARKER.search(result)[1]) == build_log(number)
            asker.say("Go on.")


@pytest.mark.parametrize("cli", [True, False], ids=["in place", "hidden rounds"])
def test_kill_9_at_any_point(server, start_proxy, provider, cli):
    rng, proxy = random.Random(0), start_proxy()
    agent = Agent(Https(server, proxy), cli=cli)

    def model(received):
        asks = received.results and MARKER.search(received.results[-1]) and len(received.results) % 3 == 1
        return Turn(calls=[retrieve(lines="1") if asks else ("Bash", {"command": f"pytest {len(received.results)}"})])

    provider.policy = model
    for life in range(6):
        for _ in range(2):
            agent.step(outputs=[build_log(len(agent.history))])
        killer = threading.Timer(rng.uniform(0, 0.05), proxy.kill)
        killer.start()
        with suppress(OSError, http.client.HTTPException):
            while True:
                agent.step(outputs=[(records if life % 2 else build_log)(len(agent.history))])
        killer.join()
        proxy.start()
    agent.step()
    assert not provider.refusals
    assert "headroom_retrieve" in provider.last.tools and MARKER.search(provider.last.results[0])


def test_a_redis_that_is_down_at_start_up_is_reported_once_and_used_when_it_is_back(
    server, start_proxy, redis, provider
):
    redis.kill()
    proxy = start_proxy(store=redis.url)
    agent = Agent(Https(server, proxy))
    agent.run("pytest", LOG)
    agent.step()
    assert provider.last.results == [LOG] and proxy.log.count("cannot be used") == 1
    redis.start()
    eventually(lambda: f"{redis.url} is back" in proxy.log)
    converse(Agent(agent.link))


def test_pause_and_resume_reach_a_running_proxy(server, start_proxy, provider, headroom):
    agent = Agent(Https(server, start_proxy()))
    agent.run("pytest 0", build_log(0))
    for turn, command in enumerate(["resume", "pause", "resume"], 1):
        headroom(command)
        agent.run(f"pytest {turn}", build_log(turn))
    assert [bool(MARKER.search(result)) for result in provider.last.results] == [True, False, True]


def test_metrics(server, start_proxy):
    port = free_port()
    agent = Agent(Https(server, start_proxy(metrics_port=port)))
    agent.run("pytest", LOG)
    agent.run("cat -n a.py", "\n".join(f"{number:6}\tx = {'1 + ' * 50}" for number in (1, 2, 3)))
    agent.step()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}") as response:
        text = response.read().decode()
    assert 'headroom_requests_total{client="claude-code",status="200",wire="anthropic"} 3.0' in text
    assert 'headroom_results_total{action="shortened",reason=""} 1.0' in text
    assert re.search(r'headroom_token_gate_rejections_total{compressor="\w+"} 1.0', text)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", port))
