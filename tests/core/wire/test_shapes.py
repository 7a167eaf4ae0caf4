"""What each API shape reads out of a request or a response."""

import json

import pytest

from headroom_core.read.request import read_envelope
from headroom_core.wire import wire_for
from headroom_core.wire.reply import Usage
from headroom_core.wire.shape import UNKNOWN_LIFETIME, Lifetime
from headroom_core.wire.spans import document
from headroom_core.wire.splice import splice

HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
MINUTES = {"cache_control": {"type": "ephemeral"}}
TEXT = {"type": "text", "text": "Hi."}
THINKING = {"type": "thinking", "thinking": "", "signature": "s"}


def envelope(route, **body):
    return read_envelope(wire_for(route), route, json.dumps(body).encode())


def lifetime(route, **body):
    read = envelope(route, **body)
    items = [wire_for(route).item(document(span.raw)) for span in read.history.elements()]
    return wire_for(route).cache_lifetime(read, items)


@pytest.mark.parametrize(
    ("block", "rest", "expected"),
    [
        (TEXT | HOUR, {}, Lifetime(3600, long=True)),
        (TEXT, HOUR, Lifetime(3600, long=True)),
        ({"type": "tool_result", "tool_use_id": "c", "content": [TEXT | HOUR]}, {}, Lifetime(3600, long=True)),
        (TEXT | MINUTES, {"system": [TEXT | HOUR]}, Lifetime(300)),
        (TEXT | MINUTES, {"metadata": HOUR}, Lifetime(300)),
        (TEXT | HOUR, {"model": "glm-6"}, UNKNOWN_LIFETIME),
    ],
)
def test_claudes_lifetime_is_that_of_the_marker_on_the_history(block, rest, expected):
    body = {"model": "claude-opus-5-6", "messages": [{"role": "user", "content": [block]}]} | rest
    assert lifetime("/v1/messages", **body) == expected


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ({}, Lifetime(3600)),
        ({"prompt_cache_options": {"ttl": "12h"}}, Lifetime(43_200, long=True)),
        ({"prompt_cache_retention": "24h"}, UNKNOWN_LIFETIME),
        ({"model": "deepseek-chat"}, UNKNOWN_LIFETIME),
    ],
)
def test_openais_lifetime(rest, expected):
    assert lifetime("/v1/responses", **({"model": "gpt-6-sol", "input": []} | rest)) == expected


@pytest.mark.parametrize(
    "content",
    [[THINKING, TEXT], [TEXT, THINKING], [THINKING, THINKING, TEXT, {"type": "redacted_thinking", "data": "d"}, TEXT]],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_thinking_is_removed_wherever_it_stands(content, indent):
    raw = json.dumps({"role": "assistant", "content": content}, indent=indent).encode()
    removal = wire_for("/v1/messages").item(document(raw)).thinking.removal
    assert json.loads(splice(raw, removal))["content"] == [block for block in content if block == TEXT]


def test_a_prewarm_generates_nothing_and_geminis_validated_mode_is_a_free_choice():
    assert not envelope("/v1/responses", input=[], prompt_cache_options={"prewarm": True}).generates
    config = {"functionCallingConfig": {"mode": "VALIDATED"}}
    assert envelope("/v1beta/models/g:generateContent", contents=[], toolConfig=config).may_call


def test_streamed_reasoning_details_are_put_together():
    pieces = [
        {"type": "reasoning.text", "index": 0, "text": "Let me ", "signature": None},
        {"type": "reasoning.text", "index": 0, "text": "look."},
        {"type": "reasoning.text", "index": 0, "signature": "s"},
        {"type": "reasoning.encrypted", "index": 0, "data": "one"},
        {"type": "reasoning.encrypted", "index": 0, "data": "two"},
    ]
    reply = wire_for("/v1/chat/completions").reply()
    for piece in pieces:
        reply.take_event({"choices": [{"delta": {"reasoning_details": [piece]}}]})
    whole = {"type": "reasoning.text", "index": 0, "text": "Let me look.", "signature": "s"}
    assert reply.items()[0]["reasoning_details"] == [whole, *pieces[3:]]


def test_advisors_and_compaction_are_billed_beside_the_response():
    iterations = [
        {"type": "message", "input_tokens": 1},
        {"type": "advisor_message", "model": "claude-opus-5-6", "input_tokens": 20},
        {"type": "compaction", "input_tokens": 300},
    ]
    reply = wire_for("/v1/messages").reply()
    reply.take_document({"content": [], "usage": {"input_tokens": 1, "iterations": iterations}})
    assert reply.other_usage() == [("claude-opus-5-6", Usage(uncached=20)), ("", Usage(uncached=300))]


def test_twelve_hour_writes_are_told_apart():
    details = {"cached_tokens": 10, "cache_write_tokens": 70, "cache_write_tokens_details": {"ttl_12h_tokens": 50}}
    reply = wire_for("/v1/responses").reply()
    reply.take_document({"id": "r", "usage": {"input_tokens": 100, "input_tokens_details": details}})
    assert reply.usage() == Usage(uncached=20, read=10, written=20, written_long=50)
