"""Shape is decided by path and body: the clouds, the envelopes and Codex's layouts."""

import json

import pytest

from headroom_core.wire import route_of, wire_for
from tests.support.agent import Agent
from tests.support.dialects import ANTHROPIC, GEMINI, RESPONSES
from tests.support.outputs import build_log, records
from tests.support.provider import MARKER

VERTEX = "/v1/projects/p/locations/us-east5/publishers/anthropic/models/claude-sonnet-4-5@20250929"


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/v1/messages?beta=true", "anthropic"),
        ("/anthropic/v1/messages/count_tokens", "anthropic"),
        (f"{VERTEX}:streamRawPredict", "anthropic"),
        ("/model/us.anthropic.claude-sonnet-4-5-v1%3A0/invoke-with-response-stream", "anthropic"),
        ("/backend-api/codex/responses", "responses"),
        ("/openai/v1/responses/compact", "responses"),
        ("/openai/deployments/d/chat/completions?api-version=2026-01-01", "chat"),
        ("/api/v1/chat/completions", "chat"),
        ("/v1beta/models/gemini-4-pro:streamGenerateContent?key=secret&alt=sse", "gemini"),
        ("/v1internal:generateContent", "gemini"),
        ("/v1/messages/batches", None),
        ("/v1/responses/resp_1/cancel", None),
        ("/v1/embeddings", None),
    ],
)
def test_paths(path, name):
    route = route_of(path)
    assert getattr(wire_for(route), "name", None) == name
    assert "secret" not in route


def rerouted(agent, path, change):
    request = agent.request
    agent.request = lambda: (path, agent.headers, json.dumps(change(json.loads(request()[2]))).encode())
    return agent


def for_a_cloud(body):
    return {key: value for key, value in body.items() if key != "model"} | {"anthropic_version": "cloud"}


def test_claude_code_on_vertex(link):
    agent = rerouted(Agent(link), f"{VERTEX}:streamRawPredict", for_a_cloud)
    agent.run("pytest", build_log())
    assert agent.retrieve() == build_log()
    assert link.manifest.model == "claude-sonnet-4-5@20250929"


@pytest.mark.parametrize("cli", [True, False])
def test_bedrock_with_a_bearer_key_keeps_its_lineage_although_its_stream_cannot_be_read(link, provider, cli):
    agent = rerouted(
        Agent(link, ANTHROPIC, cli=cli), "/model/anthropic.claude/invoke-with-response-stream", for_a_cloud
    )
    agent.headers["authorization"] = "Bearer ABSKdummy"
    link._take = lambda reader, is_stream, content: content
    agent.run("curl", records())
    agent.run("pytest", build_log())
    link.restart()
    agent.step()
    items, log = provider.last.results
    assert len(items) < len(records()) / 2
    assert bool(MARKER.search(log)) == cli


def test_gemini_inside_the_code_assist_envelope(link):
    agent = Agent(link, GEMINI)
    rerouted(
        agent, "/v1internal:streamGenerateContent?alt=sse", lambda body: {"model": "gemini-4-pro", "request": body}
    )
    agent.run("pytest", build_log())
    assert agent.retrieve() == build_log()
    assert link.manifest.model == "gemini-4-pro"


def test_codex_with_its_tools_in_an_input_item(link, provider):
    def namespaced(body):
        space = {"type": "namespace", "name": "functions", "tools": body.pop("tools")}
        return body | {"input": [{"type": "additional_tools", "role": "developer", "tools": [space]}, *body["input"]]}

    agent = rerouted(Agent(link, RESPONSES), "/v1/responses", namespaced)
    agent.run("pytest", build_log())
    assert agent.retrieve() == build_log()
    assert "tools" not in provider.last.body
    assert provider.last.tools == ["Bash", "Read", "headroom_retrieve"]


def test_a_result_that_a_program_will_parse_is_left_alone(link):
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}", "caller": {"type": "program"}}
    result = {"type": "function_call_output", "call_id": "c", "output": records()}
    body = json.dumps({"model": "m", "input": [{"role": "user", "content": "Go."}, call, result]}).encode()
    exchange = link.prepare("/v1/responses", {}, body)
    assert (exchange.body, exchange.manifest.lines[0].reason) == (body, "read by a program")
