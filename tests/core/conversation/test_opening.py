import json

import pytest

from headroom_core.conversation import opening
from headroom_core.read.client import identify
from headroom_core.read.history_reader import HistoryReader
from headroom_core.read.request import Request, read_envelope
from headroom_core.wire import wire_for

SECRET = "Hush. "
SKILLS = (
    "The following skills are available for use with the Skill tool:\n\n"
    f"- deploy: {SECRET * 10}\nA second line.\n- shop:audit: {SECRET}\n- bare\n\nToday is Monday."
)
FILES = (
    f"<system-reminder>\nContents of /shop/CLAUDE.md (project instructions):\n\n{SECRET * 100}\n"
    f"Contents of /me/CLAUDE.md (global instructions):\n\n{SECRET}\n</system-reminder>"
)


def tool(name, words=10, **more):
    return {"name": name, "description": SECRET * words, "input_schema": {}} | more


def request(route, body, **headers):
    wire, raw, reader = wire_for(route), json.dumps(body).encode(), HistoryReader()
    envelope = read_envelope(wire, route, raw)
    history = reader.read(wire, envelope.history, None, reader.recognise(wire, raw))
    headers |= dict.fromkeys(["session-id", "x-claude-code-session-id"], "0123abcd")
    return Request(wire, route, identify(headers), (), raw, envelope, history)


def claude(*messages, purpose="main", tools=None):
    tools = tools or [tool("Big", 1000), tool("mcp__shop__a"), tool("mcp__shop__b"), tool("Later", defer_loading=True)]
    body = {"model": "m", "system": [{"type": "text", "text": "Be good."}], "tools": tools}
    body["messages"] = [{"role": role, "content": text} for role, text in messages]
    return request("/v1/messages", body, **{"user-agent": "claude-cli/2", "x-claude-code-request-class": purpose})


def test_claude_codes_opening_is_named_and_sized_without_its_text():
    parts = opening.opening_of(claude(("user", FILES), ("system", SKILLS)))
    assert parts == {
        "tool:Big": 2011,
        "mcp:shop": 62,
        "instructions:/shop/CLAUDE.md": 212,
        "instructions:/me/CLAUDE.md": 14,
        "skill:deploy": 27,
        "skill:shop:audit": 7,
        "skill:bare": 2,
        "rest": 29,
    }


def test_codex_has_tools_in_namespaces_and_inside_its_script_tool():
    script = {"name": "exec", "description": f"Run.\n## image_gen\n{'i ' * 500}\n## web\n## Citations\n{'w ' * 900}\n"}
    spaces = [{"name": "functions", "tools": [script]}, {"name": "collaboration", "tools": [tool("spawn_agent")]}]
    said = [f"<multi_agent_role>{'a ' * 2100}", "# AGENTS.md instructions for /shop\n<INSTRUCTIONS>\n" + "x " * 3000]
    items = [{"type": "additional_tools", "role": "developer", "tools": spaces}]
    items += [{"role": "developer", "content": [{"type": "input_text", "text": text}]} for text in said]
    parts = opening.opening_of(request("/v1/responses", {"model": "m", "input": items}))
    assert {name: size // 100 for name, size in parts.items()} == {
        "tool:exec": 0,
        "tool:image_gen": 5,
        "tool:web": 9,
        "tool:collaboration": 21,
        "instructions:/shop/AGENTS.md": 30,
    }


def test_only_a_first_request_of_a_known_form_has_an_opening():
    assert not opening.opening_of(claude(("user", "Hi."), ("assistant", "Yes?"), ("user", "Go.")))
    assert not opening.opening_of(claude(("user", "Hi."), purpose="auxiliary"))
    assert not opening.opening_of(claude(("user", "Hi."), tools=[{"name": 7}, "odd"]))


@pytest.mark.parametrize(
    ("purpose", "text", "kind"),
    [
        ("auxiliary", "[SUGGESTION MODE: guess]", opening.SUGGESTION),
        ("auxiliary", "The user stepped away. Recap.", opening.AWAY_SUMMARY),
        ("auxiliary", "Write a title.", opening.OTHER),
        ("compaction", "Summarise.", opening.COMPACTION),
        ("main", "What does [SUGGESTION MODE mean?", ""),
    ],
)
def test_side_requests_have_a_kind(purpose, text, kind):
    assert opening.side_kind_of(claude(("user", "Hi."), ("assistant", "Yes?"), ("user", text), purpose=purpose)) == kind
