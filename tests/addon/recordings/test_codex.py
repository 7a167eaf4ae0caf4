import json

from headroom_mitm.recordings import codex

REASONING = {"type": "reasoning", "encrypted_content": "opaque"}


def row(kind, **payload):
    return {"type": kind, "payload": payload, "timestamp": "2027-01-01T10:00:00Z"}


def said(role, text):
    return row("response_item", type="message", role=role, content=[{"type": "input_text", "text": text}])


def count(last, total):
    info = {"last_token_usage": {"input_tokens": last}, "total_token_usage": {"input_tokens": total}}
    return row("event_msg", type="token_count", info=info)


def ids(rows):
    return [each.id for each in codex.read(rows)]


PARENT = [
    row("session_meta", id="parent"),
    said("user", "Go."),
    row("response_item", **REASONING),
    row("response_item", type="function_call", call_id="c", name="shell", arguments="{}"),
    row("response_item", type="function_call_output", call_id="c", output="Command: ls\nChunk ID: 1\nOutput:\na"),
    count(10, 10),
    said("assistant", "Done."),
    count(20, 30),
]


def test_a_subagents_copy_has_its_parents_ids_though_it_lacks_reasoning_and_calls():
    copy = [each for each in PARENT if each["type"] != "response_item" or each["payload"]["type"] == "message"]
    own = [said("user", "Check."), said("assistant", "Checked."), count(8, 38)]
    child = ids([row("session_meta", id="child", forked_from_id="parent"), *copy, *own])
    assert child[:2] == ids(PARENT)
    assert len(set(child)) == 3


def test_another_session_with_the_same_counts_is_no_copy():
    assert not set(ids(PARENT)) & set(ids([row("session_meta", id="other"), *PARENT[1:]]))


def test_a_count_that_is_written_again_is_no_request_and_one_without_output_is():
    assert len(ids([*PARENT, count(20, 30), row("event_msg", type="token_count", info=None)])) == 2
    assert len(ids([*PARENT, count(25, 55)])) == 3


def test_the_command_that_older_clients_echoed_is_left_out():
    _, second = codex.read(PARENT)
    assert json.loads(second.body)["input"][-1]["output"] == "Chunk ID: 1\nOutput:\na"
