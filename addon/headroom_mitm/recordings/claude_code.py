"""Claude Code's transcripts: a row for each user message, and for each block of an assistant message."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PureWindowsPath

from headroom_core.conversation import opening
from headroom_core.hashing import fingerprint
from headroom_core.wire.anthropic import Anthropic
from headroom_core.wire.reply import Json
from headroom_core.wire.shape import FIVE_MINUTES, ONE_HOUR, Lifetime
from headroom_core.wire.spans import dumps
from headroom_mitm.clients import CLAUDE_CODE
from headroom_mitm.recordings.bodies import BodyWriter, with_digest
from headroom_mitm.recordings.recorded import Recorded, size_of, text_in, time_of
from headroom_mitm.recordings.sketch import PROMPT_SOURCE, Sketch, Transcribed

NAME = "claude-code"
BETAS = "inline-tools-2026-09-15"
"""Today's client sends this, and it lets our tool be declared in mid-conversation."""
FILE_TOOLS = ("Read", "Edit", "MultiEdit", "Write")

_WIRE = Anthropic()
_PADDED_NUMBER = re.compile(r"^(?: +(\d+)[→\t]|(\d+)→)", re.M)
_READ_REMINDER = re.compile(r"\s*<system-reminder>\s*Whenever you read a file.*?</system-reminder>\n?", re.S)
_COMMAND = re.compile(r"<command-name>/?([^<]{1,100})</command-name>")


def folders() -> list[Path]:
    """Where the client may keep transcripts."""
    xdg_config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return [CLAUDE_CODE.folder / "projects", xdg_config / "claude" / "projects"]


def is_own(row: Json) -> bool:
    """Its rows are of too many kinds to list, so it takes any."""
    return True


def read(rows: Iterable[Json]) -> Iterator[Transcribed]:
    """The requests of a transcript. Only the history since the last compaction is held in memory."""
    return _TranscriptReader().read(rows)


@dataclass(eq=False)
class _Message:
    role: str
    blocks: list[Json]
    last_row_at: float
    file_calls: set[str]
    """The ids of the agent's calls whose results are a file's text."""

    @cached_property
    def modern_blocks(self) -> list[Json]:
        blocks = (with_digest(block, "signature") for block in self.blocks)
        return [_modernised(block) if block.get("tool_use_id") in self.file_calls else block for block in blocks]

    @cached_property
    def encoded(self) -> bytes:
        return dumps({"role": self.role, "content": self.modern_blocks})

    def extended(self, blocks: list[Json], at: float) -> "_Message":
        return _Message(self.role, self.blocks + blocks, at, self.file_calls)


@dataclass
class _OpenResponse:
    """A response that may have more rows."""

    first_row: Json
    row: Json
    position: int
    """Its place in the history."""
    sketch: Sketch


@dataclass
class _Agent:
    """The main agent or a subagent, as far as the transcript has been read."""

    history: list[_Message] = field(default_factory=list)
    response: _OpenResponse | None = None
    coming: Sketch = field(default_factory=Sketch)
    """What is known so far of its next request."""
    lifetime: Lifetime = FIVE_MINUTES
    file_calls: set[str] = field(default_factory=set)
    sent_first: list[Json] | None = None
    """The system prompt and the messages of its first request, while they are being read."""
    tools: list[Json] = field(default_factory=list)
    writer: BodyWriter = field(default_factory=lambda: BodyWriter("messages", _thread))


type _Place = tuple[list[_Message], int]
"""A history, and how long it was."""


class _TranscriptReader:
    def __init__(self) -> None:
        self._agents: defaultdict[str, _Agent] = defaultdict(_Agent)
        self._places: dict[str | None, _Place] = {None: ([], 0)}
        self._credential = ""

    def read(self, rows: Iterable[Json]) -> Iterator[Transcribed]:
        for row in rows:
            yield from self._take(row)
        for agent in self._agents.values():
            yield from self._finish_response(agent)

    def _take(self, row: Json) -> Iterator[Transcribed]:
        agent = self._agents[_subagent_of(row)]
        message = row.get("message")
        place = self._places.get(row.get("parentUuid", ""))
        if row["type"] == "assistant" and message and message.get("model") != "<synthetic>":
            if not _goes_on(agent, row):
                yield from self._finish_response(agent)
            _add_response(agent, row)
            place = (agent.history, len(agent.history))
        elif row["type"] == "user" and message:
            if place and _is_prompt(message) and _is_behind(place, agent.history):
                yield from self._finish_response(agent)
                agent.history = place[0][: place[1]]
            _add_from_user(agent, row)
            place = (agent.history, len(agent.history))
        elif row.get("subtype") == "compact_boundary":
            yield from self._finish_response(agent)
            agent.history = []
            agent.coming.compacted = True
            self._places = {None: ([], 0)}
            place = None
        elif row["type"] == "api-request-route":
            self._credential = row.get("credential", "")
        else:
            _note_client_row(agent, row)
        if place and "uuid" in row:
            self._places[row["uuid"]] = place

    def _finish_response(self, agent: _Agent) -> Iterator[Transcribed]:
        """The request of the response that was being read, now that no more of it can follow."""
        response = agent.response
        agent.response = None
        if response is None or not response.row["message"].get("usage"):
            return
        row = response.row
        sent = agent.history[: response.position]
        reply = _WIRE.reply()
        reply.take_document(row["message"])
        usage = reply.usage()
        if usage.written or usage.written_long:
            agent.lifetime = ONE_HOUR if usage.written_long else FIVE_MINUTES
        sketch = response.sketch
        # Other responses may have had this id, but only a fork's copy has the same time and size too.
        sketch.id = fingerprint(_ids_of(row), response.first_row.get("timestamp"), usage.input)
        sketch.at = sent[-1].last_row_at if sent else time_of(row)
        sketch.client = NAME
        sketch.version = text_in(row, "version")
        sketch.session = text_in(row, "sessionId")
        sketch.subagent = _subagent_of(row)
        sketch.login = self._is_login(sketch.subagent, agent)
        sketch.attended = not sketch.subagent and not text_in(row, "entrypoint").startswith("sdk")
        sketch.model = text_in(row["message"], "model")
        sketch.fast = row["message"]["usage"].get("speed") == "fast"
        sketch.usage = usage
        sketch.lifetime = agent.lifetime
        sketch.miss_reason = reply.miss_reason
        yield Transcribed(sketch, partial(_recorded, agent.writer, sketch, row, sent, agent.history[response.position]))

    def _is_login(self, subagent: str, agent: _Agent) -> bool | None:
        """Older clients do not say how they paid. But a login caches for an hour, except in subagents."""
        if self._credential:
            return self._credential != "key"
        if subagent:
            return None
        return agent.lifetime.long


def _goes_on(agent: _Agent, row: Json) -> bool:
    """Whether a row is more of the open response. Where a gateway gives many one id, their sizes tell them apart."""
    if agent.response is None or _ids_of(agent.response.row) != _ids_of(row):
        return False
    is_adjacent = agent.history[-1].role == "assistant"
    return is_adjacent or _input_counts(agent.response.row) == _input_counts(row)


def _ids_of(row: Json) -> tuple[object, ...]:
    return row["message"].get("id"), row.get("requestId"), row.get("requestRef")


def _input_counts(row: Json) -> list[object]:
    usage = row["message"].get("usage") or {}
    return [usage.get(key) for key in ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")]


def _subagent_of(row: Json) -> str:
    """Rows about a request have the agent's id, and no `isSidechain`."""
    if not row.get("isSidechain", "agentId" in row):
        return ""
    return str(row.get("agentId", "subagent"))


def _thread(parent: str) -> Json:
    return {"thread": {"type": "continue", "previous_message_id": parent} if parent else {"type": "create"}}


def _recorded(writer: BodyWriter, sketch: Sketch, row: Json, sent: list[_Message], answer: _Message) -> Recorded:
    marker = {"type": "ephemeral", "ttl": "1h" if sketch.lifetime.long else "5m"}
    speed = "fast" if sketch.fast else "standard"
    fields = {"model": sketch.model, "max_tokens": 1, "cache_control": marker, "speed": speed}
    if sketch.login:
        body, resend = writer.short(fields, sent, sketch.id, [answer])
    else:  # A thread is never refreshed.
        body, resend = writer.whole(fields, sent), None
    return Recorded(
        id=sketch.id,
        at=sketch.at,
        path="/v1/messages",
        headers={
            "user-agent": f"claude-cli/ (external, {row.get('entrypoint', 'cli')})",
            "anthropic-beta": BETAS,
            "x-claude-code-session-id": sketch.session or "session",
            "x-claude-code-agent-id": sketch.subagent,
        },
        body=body,
        resend=resend,
        document=dumps(row["message"] | {"id": sketch.id, "content": answer.modern_blocks}),
        model=sketch.model,
        session=sketch.session,
        folder=text_in(row, "cwd"),
        login=sketch.login,
        fast=sketch.fast,
        modernised=any(each.modern_blocks != each.blocks for each in sent[-1:]),
    )


def _note_client_row(agent: _Agent, row: Json) -> None:
    """Take in what the client added itself. Recent clients write down all of a first request, and older ones some."""
    match row:
        case {"subtype": "away_summary"}:
            agent.coming.away_summaries += 1
        case {"type": "api-request-shape", "shape": {"tools": list(tools), "system": system}} if not agent.tools:
            agent.tools = tools
            agent.sent_first = [system]
        case {"type": "api-request-blob", "message": message} if agent.sent_first:
            agent.sent_first.append(message)
        case {"attachment": {"type": "skill_listing", "content": str(listing)}}:
            agent.coming.opening = opening.listed_skills(listing)


def _add_response(agent: _Agent, row: Json) -> None:
    """A tool may finish while its message is still streaming, so the blocks of one message need not be adjacent."""
    blocks = _blocks_of(row["message"])
    if agent.response is None:
        agent.response = _OpenResponse(row, row, len(agent.history), _sketch_so_far(agent))
        agent.history.append(_Message("assistant", [], 0.0, agent.file_calls))
    response = agent.response
    response.row = row
    agent.history[response.position] = agent.history[response.position].extended(blocks, time_of(row))
    for block in blocks:
        if block["type"] == "tool_use":
            response.sketch.said_size += len(dumps(block))
            response.sketch.uses += _used_by(block)
        if block.get("name") in FILE_TOOLS:
            agent.file_calls.add(block["id"])
        response.sketch.said_size += len(text_in(block, "text"))


def _sketch_so_far(agent: _Agent) -> Sketch:
    """The sketch of the request that has just been sent. The agent begins another."""
    sketch = agent.coming
    agent.coming = Sketch()
    if agent.sent_first:
        sketch.opening = opening.parts_of(agent.tools, agent.sent_first)
        sketch.shows_tools = len(agent.history) == 1
        agent.sent_first = None
    return sketch


def _used_by(call: Json) -> tuple[str, ...]:
    match call:
        case {"name": "Skill", "input": {"skill": str(skill)} | {"command": str(skill)}}:
            return opening.part_called("Skill"), opening.SKILL + skill.lstrip("/")
        case {"name": "Read", "input": {"file_path": str(path)}} if path.endswith("SKILL.md"):
            return opening.part_called("Read"), opening.SKILL + PureWindowsPath(path).parent.name  # Either slash.
    return (opening.part_called(text_in(call, "name")),)


def _add_from_user(agent: _Agent, row: Json) -> None:
    blocks = [_without_images(block) for block in _blocks_of(row["message"])]
    if agent.history and agent.history[-1].role == "user":
        agent.history[-1] = agent.history[-1].extended(blocks, time_of(row))
    else:
        agent.history.append(_Message("user", blocks, time_of(row), agent.file_calls))
    sketch = agent.coming
    if "promptSource" in row:
        sketch.uses += (f"{PROMPT_SOURCE}{row['promptSource']}",)
    for block in blocks:
        text = text_in(block, "text")
        if block["type"] == "tool_result":
            sketch.results += 1
            sketch.results_size += size_of(block.get("content"))
        elif row.get("isCompactSummary"):
            sketch.summary_size += len(text)
        elif command := _COMMAND.search(text):
            sketch.uses += (opening.SKILL + command[1],)
    sketch.prompted = not sketch.results


def _blocks_of(message: Json) -> list[Json]:
    content: str | list[Json] = message["content"]
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content


def _without_images(block: Json) -> Json:
    """A block without the data of its images and documents, which we never edit."""
    if "source" in block:
        return {"type": block["type"]}
    if isinstance(block.get("content"), list):
        return block | {"content": [_without_images(part) for part in block["content"]]}
    return block


def _modernised(result: Json) -> Json:
    """A file's text as today's client sends it: without padded line numbers, and without a reminder after it."""
    if not isinstance(result.get("content"), str):
        return result
    return result | {"content": _PADDED_NUMBER.sub(r"\1\2\t", _READ_REMINDER.sub("", result["content"]))}


def _is_prompt(message: Json) -> bool:
    """Parallel calls and their results branch too, but only a prompt can follow a rewind."""
    return not any(block["type"] == "tool_result" for block in _blocks_of(message))


def _is_behind(place: _Place, current: list[_Message]) -> bool:
    history, length = place
    return history is not current or any(message.role == "assistant" for message in history[length:])
