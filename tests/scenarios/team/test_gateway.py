"""Who gets into a gateway, and where to."""

import gzip
import http.client
import json
import re
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import anthropic
import openai
import pytest
from websockets.exceptions import ConnectionClosed

from headroom_core.store import users
from headroom_core.store.base import Shelf
from headroom_mitm.team import tokens
from tests.core.store.support import on_disk
from tests.support.agent import Agent, Rejected, converse
from tests.support.dialects import ANTHROPIC, CHAT, RESPONSES
from tests.support.gateway import Member, MemberSocket, token_for
from tests.support.outputs import build_log
from tests.support.processes import BIN, eventually
from tests.support.provider import Turn, retrieve
from tests.support.server import Server, _Handler


@pytest.fixture
def elsewhere(tmp_path):
    """A server that the gateway could reach, and was not told of."""
    with closing(Server(tmp_path)) as other:
        yield other


@pytest.mark.parametrize(
    ("kind", "dialect", "cli"),
    [(Member, ANTHROPIC, True), (Member, ANTHROPIC, False), (Member, CHAT, False), (MemberSocket, RESPONSES, True)],
)
def test_one_address_serves_each_api_and_keeps_the_token_to_itself(member, provider, server, store, kind, dialect, cli):
    link = member(kind)
    converse(Agent(link, dialect, cli=cli, held=kind is MemberSocket))
    for received in provider.received:
        assert link.token not in repr(received)
        assert received.headers["host"] == f"localhost:{server.port}"
        assert received.path.startswith("/v1/")
    assert users.of_user(store, link.name).count(Shelf.USAGE) >= 3
    assert not any(store.count(shelf) for shelf in Shelf)


def test_the_settings_that_are_printed_work_and_the_token_is_not_stored(headroom, gateway, store_url, store, server):
    told = headroom("user", "add", "ann@example.com", "--url", f"{gateway.url}/", "--store", store_url).stdout
    token = re.search(r"^hr-\S+$", told, re.MULTILINE)[0]
    claude = json.loads(re.search(r"^\{.*?^\}", told, re.DOTALL | re.MULTILINE)[0])["env"]
    codex = tomllib.loads(re.search(r"^model_provider.*?(?=^The SDKs)", told, re.DOTALL | re.MULTILINE)[0])
    assert claude["ANTHROPIC_CUSTOM_HEADERS"] == f"{tokens.HEADER}: {token}"
    assert codex["model_providers"]["headroom"]["http_headers"] == {tokens.HEADER: token}

    def client_of(sdk, kind):
        trust = sdk.DefaultHttpxClient(verify=Member(server, gateway, "").tls(), trust_env=False)
        return lambda **settings: kind(api_key="sk-dummy", http_client=trust, **settings)

    names = {"Anthropic": client_of(anthropic, anthropic.Anthropic), "OpenAI": client_of(openai, openai.OpenAI)}
    first, second = (eval(line, names) for line in told.splitlines()[-2:])
    messages = [{"role": "user", "content": "Hello."}]
    assert first.messages.create(model="claude-opus-5-6", max_tokens=9, messages=messages).content[-1].text == "Done."
    assert second.responses.create(model="gpt-6-sol", input="Hello.").output_text == "Done."
    store.close()
    assert not on_disk(store, tokens.secret_in(token).encode())


@pytest.mark.parametrize("origin", ["https://localhost:{port}", "https://localhost:{port}/behind/another/gateway"])
def test_the_sdk_fetches_a_batchs_results_through_the_gateway(member, gateway, server, monkeypatch, origin):
    batch = {"id": "b", "results_url": origin.format(port=server.port) + "/v1/messages/batches/b/results"}
    documents = {"batches": {"data": [batch]}, "b": batch, "results": {"custom_id": "first"}}
    seen = []

    def get(handler):
        seen.append(handler.request.headers.get(tokens.HEADER))
        handler.set_header("content-type", "application/json")
        handler.set_header("content-encoding", "gzip")
        handler.finish(gzip.compress(json.dumps(documents[handler.request.path.rpartition("/")[2]]).encode()))

    monkeypatch.setattr(_Handler, "get", get)
    link = member()
    trust = link.tls()
    trust.load_verify_locations(server.ca_file)
    with anthropic.Anthropic(
        api_key="sk-dummy",
        base_url=f"{gateway.url}/anthropic",
        default_headers={tokens.HEADER: link.token},
        http_client=anthropic.DefaultHttpxClient(verify=trust, trust_env=False),
    ) as client:
        assert [each.custom_id for each in client.messages.batches.results("b")] == ["first"]
        listed = client.messages.batches.list(limit=1).data[0]
    assert seen == [None] * 3
    assert listed.results_url == f"{gateway.url}/anthropic/v1/messages/batches/b/results"


def test_a_redirect_to_a_provider_leads_back_to_the_gateway(start_gateway, server, monkeypatch):
    gateway = start_gateway("--provider", f"a={server.url}/api", "--provider", f"b={server.url}/other")
    link = Member(server, gateway, token_for("ann", ""))
    link.connect()
    for location, expected in {
        f"{server.url}/api/v2?x=1": f"{gateway.url}/a/v2?x=1",
        f"{server.url.upper()}/other": f"{gateway.url}/b",
        "/api/v2": f"{gateway.url}/a/v2",
        f"{server.url}/apiary": f"{server.url}/apiary",
        "https://localhost:1/api/v2": "https://localhost:1/api/v2",
        "https://[": "https://[",
    }.items():
        monkeypatch.setattr(_Handler, "get", lambda handler, to=location: handler.redirect(to))
        link.connection.request("GET", "/a/v1", headers={tokens.HEADER: link.token})
        with link.connection.getresponse() as response:
            assert response.getheader("location") == expected
    assert "Traceback" not in gateway.log


def test_only_a_users_own_token_gets_in(member, gateway, provider):
    ann, bob = member(), member()
    forged = [f"hr-{ann.name}-{tokens.secret_in(bob.token)}", f"hr-nobody-{'0' * 48}", ann.token[:-1], "é", ""]
    for token in forged:
        with pytest.raises(Rejected, match="wrong or revoked") as refused:
            Agent(Member(ann.server, gateway, token)).step()
        assert refused.value.status == 401
    assert gateway.ask("GET", "/anthropic/ping")[0] == 401
    assert not provider.received


def test_a_token_that_is_also_given_as_the_key_goes_no_further(member, gateway, provider):
    agent = Agent(member())
    agent.headers["x-api-key"] = agent.link.token
    with pytest.raises(Rejected, match="belongs in x-headroom-token only"):
        agent.step()
    assert gateway.ask("GET", f"/openai/ping?key={agent.link.token}", {tokens.HEADER: agent.link.token})[0] == 400
    assert not provider.received


def test_nothing_gets_in_without_tls(member, gateway):
    with closing(http.client.HTTPConnection("127.0.0.1", gateway.port)) as plain:
        plain.request("GET", "/anthropic/ping", headers={tokens.HEADER: member().token})
        assert b"Use https://" in plain.getresponse().read()


def test_it_is_no_relay(member, gateway, elsewhere, provider):
    token = {tokens.HEADER: member().token}
    address = f"localhost:{elsewhere.port}"
    path, _, body = Agent(None).request()
    assert gateway.ask("CONNECT", address, token)[0] == 400
    for target in (f"https://{address}{path}", f"//{address}{path}", path, f"/anthropic/%2e%2E{path}"):
        assert gateway.ask("POST", target, token | {"host": address}, body)[0] == 404
    for target in (f"https://{address}/anthropic{path}", f"/anthropic{path}", f"/anthropic/@{address}{path}"):
        gateway.ask("POST", target, token | {"host": address}, body.replace(b'"stream": true', b'"stream": false'))
    assert len(provider.received) == 3
    assert not elsewhere.arrived


def test_it_reaches_providers_through_the_companys_proxy_hidden_rounds_too(start_gateway, start_proxy, server):
    company = start_proxy("--set", "proxyauth=ops:p@ss", "--ignore-hosts", ".*", addon=False)
    program = ["env", f"HTTPS_PROXY=http://ops:p%40ss@127.0.0.1:{company.port}", BIN / "headroom"]
    converse(Agent(Member(server, start_gateway(program=program), token_for("ann", "")), cli=False))
    assert company.log.count("server connect") == 2


@pytest.mark.parametrize(
    ("kind", "dialect", "login"),
    [
        (Member, ANTHROPIC, {"authorization": "Bearer sk-ant-oat01-dummy"}),
        (MemberSocket, RESPONSES, {"authorization": "Bearer a.b.c", "chatgpt-account-id": "1"}),
    ],
)
def test_a_login_passes_untouched_and_unstored(member, provider, store, kind, dialect, login):
    agent = Agent(member(kind), dialect)
    del agent.headers["x-api-key"]
    agent.headers |= login
    agent.run("pytest", build_log())
    _, _, body = agent.request()
    agent.step()
    assert provider.last.raw.endswith(body[1:])
    assert provider.last.headers["authorization"] == login["authorization"]
    assert not any(users.of_user(store, agent.link.name).count(shelf) for shelf in Shelf)


def test_revoking_works_on_the_next_request_of_an_open_connection_or_socket(member, store, provider):
    agents = [Agent(member()), Agent(member(MemberSocket), RESPONSES)]
    for agent, refusal in zip(agents, [Rejected, ConnectionClosed], strict=True):
        agent.step()
        agent.say("Go on.")
        tokens.revoke(store, agent.link.name)
        with pytest.raises(refusal):
            agent.step()
    assert len(provider.received) == 2


def test_revoking_cuts_off_a_response_in_flight_and_nobody_elses(member, store, provider, server):
    ann, bob = member(), member()
    may_end = threading.Event()
    provider.script += [Turn("Slow.", before_end=may_end)] * 2
    responses = [link.open(*Agent(link).request()) for link in (ann, bob)]
    tokens.revoke(store, ann.name)
    with pytest.raises((http.client.IncompleteRead, OSError)):
        responses[0].read()
    eventually(server.abandoned.is_set)
    may_end.set()
    assert b"message_stop" in responses[1].read()


def test_revoking_cuts_off_the_hidden_round_of_a_response_that_is_not_streamed(member, store, provider):
    agent = Agent(member(), cli=False, stream=False)
    agent.run("pytest", build_log())
    may_end = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(agent.step, Turn(calls=[retrieve()]), Turn("Slow.", before_end=may_end))
        try:
            eventually(lambda: len(provider.received) == 3)
            tokens.revoke(store, agent.link.name)
            assert isinstance(answer.exception(15), OSError)
        finally:
            may_end.set()
