"""Promise 5, and the limits."""

import base64
import gzip
import http.client
import json
import resource
import socket
import ssl
import urllib.request
from contextlib import suppress

import pytest

from headroom_core.read.request import MAX_BODY_BYTES
from tests.support.agent import Agent, Rejected, converse
from tests.support.dialects import DIALECTS, RESPONSES
from tests.support.links import Https, WebSocket
from tests.support.processes import eventually, free_port
from tests.support.provider import Answer, Turn

SECRET = "hunter2hunter2"
HEADERS = """authorization x-api-key api-key x-goog-api-key cookie proxy-authorization chatgpt-account-id
    x-amz-security-token x-headroom-session-id x-claude-code-session-id session-id x-custom"""


def test_it_listens_on_loopback_only(proxy):
    # A socket that is bound to every interface also answers at 127.0.0.2.
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", proxy.port))


def test_a_password_is_asked_for_once_it_is_set(server, start_proxy):
    link = Https(server, start_proxy("--proxyauth", "u:p"))
    with pytest.raises(OSError, match="407"):
        Agent(link).step()
    link.connect()
    link.connection.set_tunnel(
        "localhost", server.port, {"Proxy-Authorization": f"Basic {base64.b64encode(b'u:p').decode()}"}
    )
    converse(Agent(link, cli=False))


def test_any_other_host_is_tunnelled_untouched(server, proxy, provider):
    link = Https(server, proxy, host="127.0.0.1")
    link.tls = lambda: ssl.create_default_context(cafile=server.ca_file)  # It does not trust the proxy.
    sent = Agent(link).request()
    link.send(*sent)
    assert provider.last.raw == sent[2]


def test_a_client_that_refuses_our_certificate_gets_a_line_that_names_its_variable(server, start_proxy):
    link = Https(server, proxy := start_proxy())
    link.tls = lambda: ssl.create_default_context(cafile=server.ca_file)
    with pytest.raises(ssl.SSLError):
        Agent(link).step()
    eventually(lambda: "refused our certificate for localhost" in proxy.log)
    assert f"NODE_EXTRA_CA_CERTS={proxy.ca_file}" in proxy.log.split("refused our")[1]


def test_planted_credentials_are_in_no_log_store_metric_or_report(server, start_proxy, provider, headroom, home):
    port = free_port()
    proxy = start_proxy(metrics_port=port, memory="tool", project="shop")
    agents = [Agent(Https(server, proxy), dialect, cli=cli) for dialect in DIALECTS for cli in (None, False)]
    for number, agent in enumerate([*agents, Agent(WebSocket(server, proxy), RESPONSES, held=True)]):
        agent.headers |= dict.fromkeys(HEADERS.split(), f"Bearer sk-{SECRET}{number}")
        agent.headers["user-agent"] += f" {SECRET}"
        send = agent.link.send
        agent.link.send = lambda path, *rest, send=send: send(f"{path}{'&' if '?' in path else '?'}key={SECRET}", *rest)
        converse(agent)
        agent.say("Again.")
        with pytest.raises(Rejected):
            agent.step(Turn(status=401, error=f"The key {SECRET} is wrong."))
    assert SECRET in provider.last.headers["authorization"] and SECRET in provider.last.path
    with suppress(OSError, http.client.HTTPException):
        agents[0].step(Turn(breaks_off=True))
    agents[0].link.send("/echo", agents[0].headers, b"{}")

    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}") as metrics:
        assert SECRET.encode() not in metrics.read()
    assert SECRET not in headroom("stats", "--json", "--html", "page.html").stdout + headroom("learn").stdout
    files = [path for path in home.rglob("*") if path.is_file()]
    assert {"store.db", "page.html", f"{proxy.port}.log"} <= {path.name for path in files}
    assert not [path for path in files if SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    "request_head",
    [
        f"POST /v1/messages HTTP/1.1\r\nx-api-key: sk-\r\n{SECRET}",
        f"POST /v1beta/models/g:generateContent?key={SECRET} x HTTP/1.1",
        f"POST /v1/messages HTTP/1.1\r\nx-api-key {SECRET}: x",
        f"POST /v1/messages HTTP/1.1\r\ncontent-length: {SECRET}",
        f"POST /v1/messages HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n{SECRET}",
    ],
)
def test_a_malformed_request_puts_nothing_of_itself_in_the_log(server, proxy, request_head):
    before = len(proxy.log)
    link = Https(server, proxy)
    link.connect()
    link.connection.connect()
    port = link.connection.sock.getsockname()[1]
    link.connection.sock.sendall(f"{request_head}\r\nHost: localhost\r\n\r\n".encode())
    link.close()
    eventually(lambda: f"{port}] client disconnect" in proxy.log[before:])
    assert SECRET not in proxy.log[before:]


def test_bodies_past_a_limit_pass_through_unedited_under_a_memory_cap(server, start_proxy, provider, monkeypatch):
    proxy, arrived = start_proxy(), []
    Agent(link := Https(server, proxy)).step()
    cap = (proxy.memory_mb("VmData") + 500) << 20
    resource.prlimit(proxy.process.pid, resource.RLIMIT_DATA, (cap, cap))
    monkeypatch.setattr("tests.support.server.encoding.decode", lambda body, coding: body)
    provider.answer = lambda path, headers, raw: arrived.append(raw) or Answer(Turn(), {})
    bomb = gzip.compress(bytes(1 << 20)) * 2000
    large = json.dumps({"messages": [{"role": "user", "content": "x" * MAX_BODY_BYTES}]}).encode()
    deep = b'{"messages":%s}' % (b"[" * 1_000_000 + b"]" * 1_000_000)
    for body, coding, reason in [
        (bomb, "gzip", "body too large"),
        (large, "identity", "body too large"),
        (deep, "identity", "JSON nested too deeply"),
        (b"not gzip", "gzip", "broken content encoding"),
        (b"{}", "compress", "unknown content encoding"),
    ]:
        before = len(proxy.log)
        assert link.send("/v1/messages", {"content-encoding": coding}, body)[0] == 200
        assert arrived.pop() == body
        eventually(lambda before=before, reason=reason: f"untouched: {reason}" in proxy.log[before:])
