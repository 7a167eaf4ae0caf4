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
    return [each.sketch.id for each in codex.read(rows)]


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
    assert json.loads(second.recorded().body)["input"][-1]["output"] == "Chunk ID: 1\nOutput:\na"


def test_a_compaction_counts_once_whether_or_not_a_token_count_covers_it():
    record = row("token_usage_record", response_id="r", usage={"input_tokens": 25, "output_tokens": 6})
    after = [row("compacted", replacement_history=[]), count(0, 30), said("assistant", "On."), count(5, 35)]
    *_, compaction, following = (each.sketch for each in codex.read([*PARENT, record, *after]))
    assert (compaction.is_compaction, compaction.usage.output, following.compacted) == (True, 6, True)
    assert len(ids([*PARENT, record, count(25, 55), after[0]])) == 3


def test_a_sketch_has_the_results_before_it_and_the_tools_that_a_script_calls():
    script = "await tools.web__run({}); await tools.mcp__shop__list({}); cat('SKILL.md')"
    script += "; await tools.multi_agent_v1__spawn_agent({})"
    rows = [row("response_item", type="custom_tool_call", name="exec", input=script), count(9, 39)]
    first, second, third = (each.sketch for each in codex.read([*PARENT, *rows]))
    assert (first.prompted, first.results, second.prompted, second.results) == (True, 0, False, 1)
    assert third.uses == ("tool:exec", "tool:web", "mcp:shop", "tool:multi_agent_v1", codex.ANY_SKILL)


def test_fast_mode_and_a_plan_are_noticed():
    fast = row("event_msg", type="thread_settings_applied", thread_settings={"service_tier": "priority"})
    limited = count(9, 39)
    limited["payload"]["rate_limits"] = {"primary": {"used_percent": 3}}
    first, _, last = (each.recorded() for each in codex.read([*PARENT, fast, said("assistant", "On."), limited]))
    assert (first.fast, first.login, last.fast, last.login) == (False, False, True, True)
