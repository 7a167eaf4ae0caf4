import json

import pytest

from headroom_mitm.recordings import claude_code

HOUR_WRITE = {"cache_creation_input_tokens": 5, "cache_creation": {"ephemeral_1h_input_tokens": 5}}


def user(content, minute=0, **fields):
    message = {"role": "user", "content": content}
    return {"type": "user", "message": message, "timestamp": f"1970-01-01T00:{minute:02}:00Z", **fields}


def assistant(key, content, usage=None, **fields):
    message = {"role": "assistant", "id": key, "model": "m", "content": content, "usage": usage or {"input_tokens": 1}}
    return {"type": "assistant", "message": message, "timestamp": "1970-01-01T00:59:00Z", **fields}


def call(key, tool):
    return [{"type": "tool_use", "id": key, "name": tool, "input": {}}]


def result(key, text):
    return [{"type": "tool_result", "tool_use_id": key, "content": text}]


def whole(rows):
    return [each.recorded() for each in claude_code.read(rows)]


def sketches(rows):
    return [each.sketch for each in claude_code.read(rows)]


def sent(rows):
    return {f"a{number}": json.loads(each.body)["messages"] for number, each in enumerate(whole(rows), 1)}


def test_what_a_rewind_took_back_is_not_in_later_requests():
    rows = [
        user("first", uuid="u1", parentUuid=None),
        assistant("a1", "one", uuid="a1", parentUuid="u1"),
        {"type": "attachment", "uuid": "x", "parentUuid": "a1"},
        user("taken back", uuid="u2", parentUuid="x"),
        assistant("a2", "two", uuid="a2", parentUuid="u2"),
        user("instead", uuid="u3", parentUuid="x"),
        assistant("a3", "three", uuid="a3", parentUuid="u3"),
    ]
    texts = {key: [message["content"][0]["text"] for message in messages] for key, messages in sent(rows).items()}
    assert texts == {"a1": ["first"], "a2": ["first", "one", "taken back"], "a3": ["first", "one", "instead"]}


def test_a_response_in_several_rows_has_its_last_usage_and_its_request_the_time_of_its_last_input():
    rows = [
        user("Go.", minute=1),
        assistant("a1", call("c1", "Bash"), {"input_tokens": 9, "output_tokens": 1}),
        user(result("c1", "one"), minute=2),
        assistant("a1", call("c2", "Bash"), {"input_tokens": 9, "output_tokens": 80}),
        user(result("c2", "two"), minute=3),
        assistant("a2", "Done."),
    ]
    first, second = whole(rows)
    assert (first.at, second.at) == (60, 180)
    assert json.loads(first.document)["usage"]["output_tokens"] == 80
    assert [len(message["content"]) for message in json.loads(second.body)["messages"]] == [1, 2, 2]


def test_a_compaction_starts_a_new_history():
    rows = [user("Go."), assistant("a1", "one"), {"type": "system", "subtype": "compact_boundary"}]
    assert len(sent([*rows, user("Summary."), assistant("a2", "two")])["a2"]) == 1


def test_waste_that_only_older_clients_sent_is_left_out_but_not_a_commands_own_padding():
    reminder = "\n\n<system-reminder>\nWhenever you read a file, take care.\n</system-reminder>\n"
    rows = [
        user("Go."),
        assistant("a1", call("c1", "Read") + call("c2", "Bash")),
        user(result("c1", "     1→a = 1\n     2→    b" + reminder) + result("c2", "     1\ta = 1")),
        assistant("a2", "Done."),
    ]
    assert [block["content"] for block in sent(rows)["a2"][-1]["content"]] == ["1\ta = 1\n2\t    b", "     1\ta = 1"]


@pytest.mark.parametrize(
    ("route", "usage", "fields", "login"),
    [
        ("key", HOUR_WRITE, {}, False),
        ("oauth", None, {}, True),
        ("", HOUR_WRITE, {}, True),
        ("", None, {}, False),
        ("", None, {"isSidechain": True}, None),
    ],
)
def test_how_a_session_paid_is_read_or_else_told_from_its_cache(route, usage, fields, login):
    rows = [
        {"type": "api-request-route", "credential": route},
        user("Go.", **fields),
        assistant("a", "x", usage, **fields),
    ]
    assert whole(rows)[0].login is login


def test_responses_that_share_an_id_count_apart_and_a_forks_copy_does_not():
    rows = [user("Go."), assistant("same", "one", {"cache_read_input_tokens": 5})]
    rows += [user("On."), assistant("same", "two", {"cache_read_input_tokens": 9})]
    next_day = [row | {"timestamp": "1970-01-02T00:00:00Z"} for row in rows]
    fork = [row | {"sessionId": "fork"} for row in rows]
    assert len({each.id for each in whole(rows) + whole(next_day)}) == 4
    assert [each.id for each in whole(fork)] == [each.id for each in whole(rows)]


def test_a_sketch_has_what_came_before_its_request_and_what_its_response_used():
    skill = [{"type": "tool_use", "id": "c2", "name": "Skill", "input": {"skill": "deploy"}}]
    last = assistant("a3", "Done.", {"input_tokens": 1, "speed": "fast"})
    last["message"]["diagnostics"] = {"cache_miss_reason": {"type": "system_changed"}}
    rows = [
        user("<command-name>/review</command-name>"),
        assistant("a1", call("c1", "mcp__shop__list")),
        user(result("c1", "x" * 70)),
        assistant("a1", skill),
        user(result("c2", [{"type": "text", "text": "y" * 30}])),
        assistant("a2", "Listed."),
        {"type": "system", "subtype": "away_summary"},
        {"type": "system", "subtype": "compact_boundary"},
        user("s" * 900, isCompactSummary=True),
        last,
    ]
    first, second, third = sketches(rows)
    assert first.prompted and first.uses == ("skill:review", "mcp:shop", "tool:Skill", "skill:deploy")
    assert (second.prompted, second.results, second.results_size, second.compacted) == (False, 2, 100, False)
    assert (third.away_summaries, third.compacted, third.summary_size) == (1, True, 900)
    assert (third.fast, third.miss_reason) == (True, "system_changed")


def test_the_opening_is_whole_where_the_client_wrote_its_request_down_and_else_has_the_skills():
    listing = {"type": "attachment", "attachment": {"type": "skill_listing", "content": "- deploy: Ships."}}
    shape = {"type": "api-request-shape", "shape": {"system": "Be good.", "tools": [{"name": "Bash"}]}}
    blob = {"type": "api-request-blob", "message": {"role": "user", "content": "Go."}}
    (older,) = sketches([user("Go."), listing, assistant("a1", "one")])
    newer, later = sketches([user("Go."), shape, blob, assistant("a1", "one"), blob, assistant("a2", "two")])
    assert (older.opening, older.shows_tools) == ({"skill:deploy": 5}, False)
    assert (newer.opening, newer.shows_tools, later.opening) == ({"tool:Bash": 5, "rest": 5}, True, {})
