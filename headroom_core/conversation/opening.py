"""What a client sends of its own accord: the parts of its opening, and its side requests. Names and sizes, no text.

`headroom advise` prices the client's settings from these. A size is a count of words and signs, which is within a few
percent of o200k_base's tokens and needs no vocabulary. The sizes add up to the whole request, so that the provider's
own count of its tokens can be shared out among them.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

from headroom_core.read.request import Request
from headroom_core.wire.reply import UNEXPECTED_FORM, Json
from headroom_core.wire.spans import dumps, loads

type Parts = dict[str, int]
"""Sizes by name. A name begins with its kind."""

TOOL = "tool:"
SERVER = "mcp:"
"""The loaded tools of an MCP server."""
SKILL = "skill:"
INSTRUCTIONS = "instructions:"
SKILLS_PREFACE = TOOL + "skills"
"""What Codex says about skills, beside listing them."""
REST = "rest"

SUGGESTION = "suggestion"
AWAY_SUMMARY = "away-summary"
COMPACTION = "compaction"
OTHER = "other"

_WORD_OR_SIGN = re.compile(r"\w{1,12}|[^\w\s]{1,3}")
_SIDE_PROMPTS = {SUGGESTION: b"[SUGGESTION MODE", AWAY_SUMMARY: b"The user stepped away"}
_SERVER_TOOL = re.compile(r"mcp__(.+?)(?:__|$)")
_NESTED_TOOLS = re.compile(r"^## (?P<name>[a-z_]+)\n(?s:.*?)(?=^## [a-z_]+\n|\Z)", re.M)
"""A group of tools that Codex describes inside its one tool for scripts."""
_SKILL_LIST = re.compile(
    r"(?:skills are available for use with the Skill tool:|### Available skills)\n+((?:[^#<\n].*\n?)+)"
)
_LISTED_SKILL = re.compile(r"^- (?P<name>[\w.:-]{1,100}?)(?:: .*|$)(?:\n(?!- ).+)*\n?", re.M)
_INSTRUCTION_FILE = re.compile(
    r"^(?:Contents of (?P<path>.{1,300}?\.md) \(.*\):|# AGENTS\.md instructions for (?P<folder>.{1,300}))\n"
    r"(?s:.*?)(?=^Contents of .*\.md \(|^</system-reminder>|^</INSTRUCTIONS>|\Z)",
    re.M,
)
_TAGGED = {"<multi_agent_": TOOL + "collaboration", "<skills_instructions>": SKILLS_PREFACE}
_ABOUT_ARTIFACT = " with the Artifact tool "
"""Text on a feature goes when the feature does."""


def opening_of(request: Request) -> Parts:
    """The parts of a request that opens a conversation, if its session's id can tie it to a transcript."""
    if not request.opens or request.is_side or not request.tools or not request.client.session_id:
        return {}
    prompt = [*request.system, *(item.node for item in request.history.items)]
    return parts_of(loads(request.tools.raw), [loads(node.raw) for node in prompt])


def side_kind_of(request: Request) -> str:
    """Which kind of side request this is; empty for a turn of the conversation."""
    if not request.is_side:
        return ""
    last = request.history.items[-1:]
    if request.client.summarises or any(item.asks_for_summary for item in last):
        return COMPACTION
    for kind, prompt in _SIDE_PROMPTS.items():
        if any(item.node.holds(prompt) for item in last):
            return kind
    return OTHER


def parts_of(tools: Iterable[Json], prompt: Any) -> Parts:
    """The parts of an opening with these tools, or none if it has an unknown form.

    `prompt` holds its system prompt and its messages, nested at will.
    """
    sizes: Counter[str] = Counter()
    try:
        for name, size in chain(*map(_in_tool, tools), *map(_in_text, _texts(prompt))):
            sizes[name] += size
    except UNEXPECTED_FORM:
        return {}
    return dict(+sizes)


def listed_skills(listing: str) -> Parts:
    """The skills in a client's list of them."""
    return {SKILL + skill["name"]: _size(skill[0]) for skill in _LISTED_SKILL.finditer(listing)}


def part_called(tool: str) -> str:
    """The part of the opening that a tool of this name belongs to."""
    if server := _SERVER_TOOL.match(tool):
        return SERVER + server[1]
    return TOOL + tool


def _in_tool(tool: Json) -> Iterator[tuple[str, int]]:
    if tool.get("defer_loading"):
        return
    name = tool.get("name") or tool.get("type", "")
    if name == "functions":  # Codex's namespace for the tools that have no other.
        yield from chain(*map(_in_tool, tool["tools"]))
        return
    size = _size_of_definition(dumps(tool))
    if name == "exec":
        for group in _NESTED_TOOLS.finditer(tool.get("description", "")):
            own = _size_of_definition(dumps(group[0]))
            size -= own
            yield part_called(group["name"]), own
    yield part_called(name), size


def _in_text(text: str) -> Iterator[tuple[str, int]]:
    found = []
    for file in _INSTRUCTION_FILE.finditer(text):
        found.append((INSTRUCTIONS + (file["path"] or f"{file['folder']}/AGENTS.md"), _size(file[0])))
    if not found and (skills := _SKILL_LIST.search(text)):
        found = list(listed_skills(skills[1]).items())
    if not found and _ABOUT_ARTIFACT in text:
        found = [(TOOL + "Artifact", _size(line)) for line in text.splitlines() if _ABOUT_ARTIFACT in line]
    yield from found
    owner = next((part for tag, part in _TAGGED.items() if text.startswith(tag)), REST)
    yield owner, _size(text) - sum(size for _, size in found)


def _size(text: str) -> int:
    return _WORD_OR_SIGN.subn("", text)[1]


@lru_cache(256)
def _size_of_definition(encoded: bytes) -> int:
    """Most openings have the same tools."""
    return _size(encoded.decode())


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        yield from chain(*map(_texts, value))
    elif isinstance(value, dict):
        yield from _texts(value.get("text") or value.get("content"))
