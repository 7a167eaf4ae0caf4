"""A replica's health, its end, its store's faults, and what two of them do together."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed

from headroom_core.store import open_store, users
from headroom_core.store.base import Shelf
from tests.support.agent import Agent, Rejected
from tests.support.dialects import RESPONSES
from tests.support.gateway import Member, MemberSocket, token_for
from tests.support.links import Direct
from tests.support.outputs import build_log
from tests.support.processes import eventually, free_port
from tests.support.provider import MARKER, Turn
from tests.support.today import API_KEY, ClaudeCode


def test_sigterm_lets_a_response_end_and_closes_an_idle_socket(start_gateway, server, provider):
    gateway = start_gateway()
    token = token_for("ann", "")
    idle = Agent(MemberSocket(server, gateway, token), RESPONSES)
    idle.step()
    may_end = threading.Event()
    provider.script.append(Turn("Slow.", before_end=may_end))
    link = Member(server, gateway, token)
    slow = link.open(*Agent(link).request())
    assert gateway.ask("GET", "/health") == (200, {"ready": True, "draining": False, "store_up": True})

    gateway.process.send_signal(signal.SIGTERM)
    eventually(lambda: gateway.ask("GET", "/health")[0] == 503)
    late = Member(server, gateway, token)
    assert late.open(*Agent(late).request()).getheader("connection") == "close"
    with pytest.raises(ConnectionClosed):
        idle.link.connection.recv(30)
    assert gateway.process.poll() is None
    may_end.set()
    assert b"message_stop" in slow.read()
    assert gateway.process.wait(30) == 0
    assert "Traceback" not in gateway.log


def test_a_response_that_outlasts_the_drain_is_cut_off(start_gateway, server, provider):
    gateway = start_gateway("--drain", 0.2)
    never = threading.Event()
    provider.script.append(Turn("Slow.", before_end=never))
    link = Member(server, gateway, token_for("ann", ""))
    with closing(link.open(*Agent(link).request())):
        gateway.process.send_signal(signal.SIGTERM)
        assert gateway.process.wait(30) == 0
    never.set()


def test_without_its_store_a_replica_serves_those_it_knew_and_a_new_one_is_not_ready(start_gateway, server, redis):
    token = token_for("ann", redis.url)
    gateway = start_gateway("--store", redis.url)
    redis.kill()
    Agent(Member(server, gateway, token)).step()
    with pytest.raises(Rejected, match="wrong or revoked"):
        Agent(Member(server, gateway, f"hr-ann-{'0' * 48}")).step()
    eventually(lambda: gateway.ask("GET", "/health") == (200, {"ready": True, "draining": False, "store_up": False}))

    fresh = start_gateway("--store", redis.url)
    assert fresh.ask("GET", "/health")[0] == 503
    with pytest.raises(Rejected, match="not yet reached its store"):
        Agent(Member(server, fresh, token)).step()
    redis.start()
    eventually(lambda: fresh.ask("GET", "/health")[0] == 200)


def test_requests_that_wait_for_the_store_hold_up_no_conversation_that_is_remembered(start_gateway, server, redis):
    token = token_for("ann", redis.url)
    gateway = start_gateway("--store", redis.url)
    known = Agent(Member(server, gateway, token))
    known.run("pytest", build_log())
    known.step()
    strangers = [Agent(Direct(server.provider), prompt=f"Task {number}.") for number in range(8)]
    for stranger in strangers:
        stranger.run("ls", "")
        stranger.link = Member(server, gateway, token)
    redis.kill()
    Agent(known.link).step()  # The replica finds out.
    with ThreadPoolExecutor(8) as pool:
        waiting = [pool.submit(stranger.step) for stranger in strangers]
        time.sleep(0.5)
        known.say("Go on.")
        known.step()
    assert not any(each.exception() for each in waiting)
    assert MARKER.search(server.provider.received[-9].results[0])


def test_two_replicas_make_one_refresh_for_each_user(start_gateway, server, redis, provider):
    options = ["--store", redis.url, "--set", "headroom_rehearsal=true", "--set", "headroom_refresh_hosts=localhost"]
    first, second = start_gateway(*options), start_gateway(*options)
    tokens = {name: token_for(name, redis.url) for name in ("ann", "bob")}
    ann = ClaudeCode(Member(server, first, tokens["ann"]))
    ann.run("true", "")
    # A balancer sends her next request to both. He has her session id, and a key for a gateway.
    links = [ann.link, Member(server, second, tokens["ann"]), Member(server, second, tokens["bob"])]
    may_end = threading.Event()
    provider.script += [Turn(calls=[("Bash", {"command": "sleep 9"})], before_end=may_end)] * len(links)
    bob = ClaudeCode(links[2])
    bob.headers = ann.headers | {"x-api-key": "sk-litellm"}
    responses = [link.open(*agent.request()) for link, agent in zip(links, [ann, ann, bob], strict=True)]
    may_end.set()
    assert all(b"message_stop" in response.read() for response in responses)

    def refreshed():
        """The keys in the refreshes of those requests."""
        wanted = [each for each in provider.received if each.results or each.headers["x-api-key"] != API_KEY]
        return sorted(each.headers["x-api-key"] for each in wanted if each.body["max_tokens"] == 0)

    eventually(lambda: len(refreshed()) >= 2)
    time.sleep(1)
    assert refreshed() == [API_KEY, "sk-litellm"]
    with closing(open_store(redis.url)) as store:
        eventually(lambda: users.of_user(store, "bob").count(Shelf.USAGE) == 2)
        assert not store.count(Shelf.USAGE)


@pytest.mark.parametrize("by_user", [False, True])
def test_metrics_are_on_the_chosen_address_and_name_users_only_if_asked(start_gateway, server, by_user):
    port = free_port()
    options = {"metrics_host": "127.0.0.2", "metrics_port": port, "metrics_by_user": by_user}
    gateway = start_gateway(*(f"--set=headroom_{name}={value}" for name, value in options.items()))
    for name in ("ann", "bob"):
        Agent(Member(server, gateway, token_for(name, ""))).step()
    with urlopen(f"http://127.0.0.2:{port}/metrics") as response:
        samples = [
            each for family in text_string_to_metric_families(response.read().decode()) for each in family.samples
        ]
    requests = {each.labels.get("user"): each.value for each in samples if each.name == "headroom_requests_total"}
    assert requests == ({"ann": 1, "bob": 1} if by_user else {None: 2})
