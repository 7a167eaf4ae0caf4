"""Conversations through real mitmdump, with TLS on both sides."""

import http.client
import json
import ssl
import threading

import httpx
import pytest

from tests.support.agent import Agent, Rejected, converse
from tests.support.dialects import ANTHROPIC, CHAT, DIALECTS, RESPONSES, decode_events
from tests.support.links import Https, WebSocket
from tests.support.outputs import build_log, source
from tests.support.processes import eventually
from tests.support.provider import MARKER, Turn, retrieve

LOG = build_log()
every_dialect = pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.name)


@every_dialect
@pytest.mark.parametrize("cli", [None, False], ids=["its own client", "script"])
@pytest.mark.parametrize("stream", [True, False], ids=["stream", "document"])
def test_a_conversation(server, proxy, dialect, cli, stream):
    converse(Agent(Https(server, proxy), dialect, cli=cli, stream=stream))


@pytest.mark.parametrize("coding", ["gzip", "deflate", "br", "zstd"])
@pytest.mark.parametrize(("cli", "stream"), [(True, True), (False, True), (False, False)])
def test_encoded_requests_and_responses(server, proxy, provider, coding, cli, stream):
    agent = Agent(Https(server, proxy, coding), RESPONSES, cli=cli, stream=stream, held=cli or not stream)
    agent.run("pytest", LOG, coding=coding)
    provider.script += [Turn(calls=[retrieve()], coding=coding), Turn("Got it.", coding=coding)]
    while provider.script:
        agent.step()
    assert provider.last.results[-1] == LOG
    assert provider.last.headers["content-encoding"] == coding


def test_codex_stays_on_its_websocket_and_no_character_is_corrupted(server, proxy, provider):
    link = WebSocket(server, proxy)
    agent = Agent(link, RESPONSES, held=True)
    prewarm = json.dumps({"model": "m", "input": [], "generate": False}).encode()
    agent.parent = decode_events(link.send("/v1/responses", agent.headers, prewarm)[2])[-1]["response"]["id"]
    agent.extra = {"stream_id": "main"}
    converse(agent)
    agent.say("✓" * 9000)
    agent.run("pytest again", build_log(1).replace("größe", "✓" * 40))
    agent.step(Turn(calls=[retrieve()]))
    assert "\ufffd" not in "".join(part.text for part in provider.last.parts)

    before = provider.last
    provider.forget_responses()
    with pytest.raises(Rejected):
        agent.step()
    link.close()
    agent.parent = None
    agent.step()
    assert provider.last.extends(before)


class OnlyHttp2(ssl.SSLContext):
    def set_alpn_protocols(self, protocols):
        super().set_alpn_protocols(["h2"])


def test_http2_on_both_sides(server, start_proxy):
    # The mock speaks only HTTP/1.1, so a bare mitmdump stands in front of it.
    front = start_proxy("--mode", f"reverse:{server.url}", "--set", "connection_strategy=lazy", addon=False)
    proxy = start_proxy(hosts=f"localhost:{front.port}", trusts=front.ca_file)

    class Http2(Https):
        def send(self, path, headers, body):
            response = client.post(f"https://localhost:{front.port}{path}", headers=headers, content=body)
            return response.status_code, "event-stream" in response.headers["content-type"], response.content

    (tls := OnlyHttp2(ssl.PROTOCOL_TLS_CLIENT)).load_verify_locations(proxy.ca_file)
    with httpx.Client(http2=True, proxy=proxy.url, verify=tls) as client:
        for options in ({}, {"cli": False}, {"dialect": CHAT, "stream": False}):
            converse(Agent(Http2(server), **options))
    assert front.log.count("HTTP/2.0") == 12


@pytest.mark.parametrize("cli", [True, False])
def test_the_first_event_arrives_before_the_provider_has_sent_its_last(server, proxy, provider, cli):
    link, gate = Https(server, proxy), threading.Event()
    provider.script.append(Turn("Hello.", before_end=gate))
    response = link.open(*Agent(link, cli=cli).request())
    assert response.readline() == b"event: message_start\n"
    gate.set()
    assert response.read().endswith(b'"message_stop"}\n\n')


def waiting_in_a_hidden_round(server, proxy):
    link, gate = Https(server, proxy), threading.Event()
    agent = Agent(link, cli=False)
    agent.run("pytest", LOG)
    server.provider.script += [Turn("Looking.", [retrieve()]), Turn("Found.", before_end=gate)]
    return link, link.open(*agent.request()), gate


def test_text_keeps_streaming_in_a_hidden_round_and_pings_fill_the_wait(server, proxy):
    _, response, gate = waiting_in_a_hidden_round(server, proxy)
    seen = b""
    while not seen.endswith(b"event: ping\n"):
        seen += response.readline()
    assert b'"Look"' in seen and b'"Fou"' in seen and b"message_stop" not in seen
    gate.set()
    assert response.read().endswith(b'"message_stop"}\n\n')


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_ends_the_hidden_round(server, proxy, provider, stream):
    link, gate = Https(server, proxy), threading.Event()
    agent = Agent(link, cli=False, stream=stream)
    agent.run("pytest", LOG)
    provider.script += [Turn(calls=[retrieve()]), Turn(calls=[retrieve()], before_end=gate)]
    path, headers, body = agent.request()
    link.connection.request("POST", path, body, headers)
    eventually(lambda: not provider.script)
    logged = proxy.log.count("answered")
    link.close()
    eventually(lambda: proxy.log.count("answered") > logged)
    gate.set()
    assert server.abandoned.wait(10) and len(provider.received) == 3


@every_dialect
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    "failure", [Turn(status=529, error="Overloaded."), Turn("Half", breaks_off=True)], ids=["529", "cut"]
)
def test_a_failing_continuation_reaches_the_client_as_a_provider_error(server, proxy, dialect, stream, failure):
    agent = Agent(Https(server, proxy), dialect, cli=False, stream=stream)
    agent.run("pytest", LOG)
    with pytest.raises(Rejected) as raised:
        agent.step(Turn(calls=[retrieve()]), failure)
    assert raised.value.error["error"]["message"]
    assert raised.value.status == (200 if stream else 529 if failure.status == 529 else 502)
    assert agent.retrieve() == LOG


def test_a_provider_error_passes_through_unchanged(server, proxy, provider):
    responses = []
    for link in (Https(server), Https(server, proxy)):
        provider.script.append(Turn(status=429, error="Slow down."))
        responses.append(link.send(*Agent(link).request()))
    assert responses[0] == responses[1] and responses[0][0] == 429


def test_a_disconnect_in_mid_stream_and_a_cancelled_request_leave_the_edits_standing(server, proxy, provider):
    link = Https(server, proxy)
    agent = Agent(link)
    agent.run("pytest", LOG)
    with pytest.raises((http.client.HTTPException, OSError)):
        agent.step(Turn("Half", breaks_off=True))
    first = provider.last

    provider.script.append(Turn("Slow", before_end=(gate := threading.Event())))
    server.abandoned.clear()
    link.open(*agent.request()).close()
    link.close()
    assert server.abandoned.wait(10)
    gate.set()
    agent.step()
    assert provider.last.parts == first.parts and MARKER.search(first.results[0])


def test_other_streams_keep_flowing_while_a_large_log_is_shortened(server, proxy, provider):
    heavy, light = Agent(Https(server, proxy)), Agent(Https(server, proxy))
    heavy.run("make", "\n".join(build_log(seed, 3000) for seed in range(20)))
    light.step()
    path, headers, body = heavy.request()
    heavy.link.connection.request("POST", path, body, headers)
    light.say("Still there?")
    light.step()
    assert [bool(each.results) for each in provider.received] == [False] * 3
    assert heavy.link.connection.getresponse().status == 200


def test_our_own_headers_are_not_forwarded_and_repeated_beta_lines_are_joined(server, proxy, provider):
    link = Https(server, proxy)
    agent = Agent(link)
    path, headers, body = agent.request()
    link.connect()
    link.connection.putrequest("POST", path)
    extra = [
        ("anthropic-beta", "a"),
        ("Anthropic-Beta", "b"),
        ("X-Headroom-Session-Id", "s"),
        ("content-length", len(body)),
    ]
    for name, value in [*headers.items(), *extra]:
        link.connection.putheader(name, value)
    link.connection.endheaders(body)
    response = link.connection.getresponse()
    agent.history += ANTHROPIC.reply(agent.read(200, True, response.read()))[1]
    assert "x-headroom-session-id" not in provider.last.headers
    agent.say("Go on.")
    agent.headers["anthropic-beta"] = "b"
    agent.step()
    assert provider.last.headers["anthropic-beta"] == "a,b"


def test_each_request_gets_one_log_line(server, proxy):
    agent = Agent(Https(server, proxy))
    agent.run("pytest", LOG)
    before = len(proxy.log)
    agent.run("cat a.py", source())
    agent.step()
    first, second = [line for line in proxy.log[before:].splitlines() if "connect" not in line]
    assert "claude-code claude-sonnet-4-5 200: 1 shortened" in first and " → " in first
    assert "1 whole (nothing to shorten); 1 replayed" in second


def test_other_paths_of_a_provider_pass_through(server, proxy):
    assert Https(server, proxy).send("/echo", {}, b"\xff" * 100_000)[2] == b"\xff" * 100_000
