"""The official SDKs through real mitmdump: a shortened result, a retrieval, and two more turns."""

import json
from itertools import pairwise
from types import SimpleNamespace

import anthropic
import openai
import pytest
from google import genai
from google.genai import types

from headroom_core.tools.retrieve import MISS
from tests.support.dialects import schema
from tests.support.outputs import build_log
from tests.support.provider import MARKER, Turn, retrieve

LOG = build_log()
streaming = pytest.mark.parametrize("stream", [True, False], ids=["stream", "document"])


@pytest.fixture(autouse=True)
def conversation(home, monkeypatch, proxy, server, provider):
    """Each SDK finds the proxy and its CA as a user's script would: in the environment."""
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    monkeypatch.setenv("SSL_CERT_FILE", str(proxy.ca_file))
    calls = [[("Bash", {"command": command})] for command in ("pytest", "ls", "pwd")]
    provider.script += [Turn("Testing.", calls[0]), Turn("Looking.", [retrieve()]), Turn("Found.", calls[1])]
    provider.script += [Turn(calls=[retrieve(lines="1"), *calls[2]]), Turn("Done.")]
    expected = SimpleNamespace(lossless=False)
    yield expected
    received = list(provider.received)
    assert len(received) == 5 and not provider.refusals
    assert all(later.extends(earlier) for earlier, later in pairwise(received))
    view, *others = provider.last.results
    if expected.lossless:
        assert view == LOG and others == [MISS, "ok", MISS, "ok"]
    else:
        assert MARKER.search(view) and others == [LOG, "ok", LOG.split("\n")[0], "ok"]


def Bash(command: str) -> str:
    """Run a command."""
    return LOG if command == "pytest" else "ok"


@streaming
def test_anthropic_messages(server, stream):
    client = anthropic.Anthropic(api_key="sk-ant-api03-dummy", base_url=server.url, max_retries=0)
    messages = [{"role": "user", "content": "Fix it."}]
    request = {
        "model": "m",
        "max_tokens": 99,
        "tools": [{"name": "Bash", "input_schema": schema()}],
        "messages": messages,
    }
    while True:
        if stream:
            with client.messages.stream(**request) as events:
                message = events.get_final_message()
        else:
            message = client.messages.create(**request)
        if message.stop_reason != "tool_use":
            break
        calls = [block for block in message.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": Bash(**call.input)} for call in calls]
        messages += [{"role": "assistant", "content": message.content}, {"role": "user", "content": results}]
    assert message.content[-1].text == "Done."


@streaming
def test_anthropics_tool_runner(server, provider, stream):
    client = anthropic.Anthropic(api_key="sk-ant-api03-dummy", base_url=server.url, max_retries=0)
    messages = [{"role": "user", "content": "Fix it."}]
    runner = client.beta.messages.tool_runner(
        model="m", max_tokens=99, tools=[anthropic.beta_tool(Bash)], messages=messages, stream=stream
    )
    assert runner.until_done().content[-1].text == "Done."
    assert provider.last.body["thread"]["type"] == "continue"


@streaming
def test_openai_chat_completions(server, stream):
    client = openai.OpenAI(api_key="sk-dummy", base_url=f"{server.url}/v1", max_retries=0)
    messages = [{"role": "user", "content": "Fix it."}]
    tools = [{"type": "function", "function": {"name": "Bash", "parameters": schema()}}]
    while True:
        if stream:
            with client.chat.completions.stream(model="m", tools=tools, messages=messages) as events:
                message = events.get_final_completion().choices[0].message
        else:
            message = client.chat.completions.create(model="m", tools=tools, messages=messages).choices[0].message
        messages.append(message)
        if not message.tool_calls:
            break
        for call in message.tool_calls:
            output = Bash(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": output})
    assert message.content == "Done."


@streaming
@pytest.mark.parametrize("held", [True, False], ids=["previous_response_id", "full history"])
def test_openai_responses(conversation, server, stream, held):
    conversation.lossless = stream and held
    client = openai.OpenAI(api_key="sk-dummy", base_url=f"{server.url}/v1", max_retries=0)
    tools = [{"type": "function", "name": "Bash", "parameters": schema()}]
    request = {"model": "m", "tools": tools, "input": [{"role": "user", "content": "Fix it."}], "store": held}
    while True:
        if stream:
            with client.responses.stream(**request) as events:
                response = events.get_final_response()
        else:
            response = client.responses.create(**request)
        if not (calls := [item for item in response.output if item.type == "function_call"]):
            break
        outputs = [
            {"type": "function_call_output", "call_id": call.call_id, "output": Bash(**json.loads(call.arguments))}
            for call in calls
        ]
        continued = {"previous_response_id": response.id, "input": outputs}
        request |= continued if held else {"input": [*request["input"], *response.output, *outputs]}
    assert response.output_text == "Done."


@streaming
def test_google_genai_with_automatic_function_calling(server, stream):
    client = genai.Client(api_key="dummy", http_options=types.HttpOptions(base_url=server.url))
    chat = client.chats.create(model="m", config=types.GenerateContentConfig(tools=[Bash]))
    responses = list(chat.send_message_stream("Fix it.")) if stream else [chat.send_message("Fix it.")]
    parts = [part for response in responses for part in response.candidates[0].content.parts]
    assert "".join(part.text or "" for part in parts).endswith("Done.")
