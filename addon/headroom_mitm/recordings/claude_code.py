"""Claude Code's transcripts: a row for each user message, and for each block of an assistant message."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from headroom_core.wire.reply import Json, count_in
from headroom_core.wire.spans import dumps
from headroom_core.wire.splice import array_of, object_of
from headroom_mitm.recordings.recorded import NO_REQUEST, UNRECORDED_TOOLS, Recorded, text_in, time_of

BETAS = "inline-tools-2026-09-15"
"""Today's client sends this, and it lets our tool be declared in mid-conversation."""
FILE_TOOLS = ("Read", "Edit", "MultiEdit", "Write")

_PADDED_NUMBER = re.compile(r"^(?: +(\d+)[→\t]|(\d+)→)", re.M)
_READ_REMINDER = re.compile(r"\s*<system-reminder>\s*Whenever you read a file.*?</system-reminder>\n?", re.S)


@dataclass
class _Message:
    role: str
    blocks: list[Json]
    at: float
    """When its last row was written."""
    modernised: bool = False

    @cached_property
    def encoded(self) -> bytes:
        return dumps({"role": self.role, "content": self.blocks})

    def extend(self, blocks: list[Json], at: float) -> None:
        self.blocks = self.blocks + blocks
        self.at = at
        vars(self).pop("encoded", None)


@dataclass
class _Agent:
    """The main agent or a subagent, as far as the transcript has been read."""

    history: list[_Message] = field(default_factory=list)
    response: tuple[Json, int] | None = None
    """The latest row of a response that may have more, and the response's place in the history."""
    caches_for_an_hour: bool = False
    file_calls: set[str] = field(default_factory=set)


type _Place = tuple[list[_Message], int]
"""A history, and how long it was."""


def read(rows: Iterable[Json]) -> Iterator[Recorded]:
    """The requests of a transcript. Only the history since the last compaction is held in memory."""
    return _Reader().read(rows)


class _Reader:
    def __init__(self) -> None:
        self._agents: defaultdict[object, _Agent] = defaultdict(_Agent)
        self._places: dict[str | None, _Place] = {None: ([], 0)}
        self._credential = ""

    def read(self, rows: Iterable[Json]) -> Iterator[Recorded]:
        for row in rows:
            yield from self._take(row)
        for agent in self._agents.values():
            yield from self._finish_response(agent)

    def _take(self, row: Json) -> Iterator[Recorded]:
        agent = self._agents[_subagent_of(row)]
        message = row.get("message")
        place = self._places.get(row.get("parentUuid", ""))
        if row["type"] == "api-request-route":
            self._credential = row.get("credential", "")
        elif row.get("subtype") == "compact_boundary":
            yield from self._finish_response(agent)
            agent.history = []
            self._places = {None: ([], 0)}
            place = None
        elif row["type"] == "assistant" and message and message.get("model") != "<synthetic>":
            if agent.response and agent.response[0]["message"].get("id") != message.get("id"):
                yield from self._finish_response(agent)
            _add_response(agent, row)
            place = (agent.history, len(agent.history))
        elif row["type"] == "user" and message:
            if place and _is_prompt(message) and _is_behind(place, agent.history):
                yield from self._finish_response(agent)
                agent.history = [_Message(each.role, each.blocks, each.at) for each in place[0][: place[1]]]
            _add_from_user(agent, row)
            place = (agent.history, len(agent.history))
        if place and "uuid" in row:
            self._places[row["uuid"]] = place

    def _finish_response(self, agent: _Agent) -> Iterator[Recorded]:
        """The request of the response that was being read, now that no more of it can follow."""
        if agent.response is None:
            return
        row, position = agent.response
        agent.response = None
        message = row["message"]
        if not (usage := message.get("usage")):
            return
        if count_in(usage, "cache_creation_input_tokens"):
            agent.caches_for_an_hour = count_in(usage, "cache_creation", "ephemeral_1h_input_tokens") > 0
        sent = agent.history[:position]
        yield Recorded(
            id=str(message["id"]),
            at=sent[-1].at if sent else time_of(row),
            path="/v1/messages",
            headers=_headers(row),
            body=_body(message["model"], sent, agent) if sent else NO_REQUEST,
            document=dumps(message | {"content": agent.history[position].blocks}),
            model=text_in(message, "model"),
            session=text_in(row, "sessionId"),
            folder=text_in(row, "cwd"),
            uses_key=self._uses_key(row, agent),
            modernised=any(each.modernised for each in sent[-1:]),
        )

    def _uses_key(self, row: Json, agent: _Agent) -> bool | None:
        """Older clients do not say how they paid. But a login caches for an hour, except in subagents."""
        if self._credential:
            return self._credential == "key"
        if _subagent_of(row):
            return None
        return not agent.caches_for_an_hour


def _subagent_of(row: Json) -> str:
    if not row.get("isSidechain"):
        return ""
    return str(row.get("agentId", "subagent"))


def _headers(row: Json) -> dict[str, str]:
    return {
        "user-agent": f"claude-cli/ (external, {row.get('entrypoint', 'cli')})",
        "anthropic-beta": BETAS,
        "x-claude-code-session-id": text_in(row, "sessionId") or "session",
        "x-claude-code-agent-id": _subagent_of(row),
    }


def _body(model: str, messages: list[_Message], agent: _Agent) -> bytes:
    marker = {"type": "ephemeral", "ttl": "1h" if agent.caches_for_an_hour else "5m"}
    settings = {"model": dumps(model), "max_tokens": b"1", "cache_control": dumps(marker), "tools": UNRECORDED_TOOLS}
    return object_of(settings | {"messages": array_of([message.encoded for message in messages])})


def _add_response(agent: _Agent, row: Json) -> None:
    """A tool may finish while its message is still streaming, so the blocks of one message need not be adjacent."""
    blocks = _blocks_of(row["message"])
    agent.file_calls.update(block["id"] for block in blocks if block.get("name") in FILE_TOOLS)
    if agent.response:
        position = agent.response[1]
        agent.history[position].extend(blocks, time_of(row))
    else:
        position = len(agent.history)
        agent.history.append(_Message("assistant", blocks, time_of(row)))
    agent.response = (row, position)


def _add_from_user(agent: _Agent, row: Json) -> None:
    recorded = [_without_images(block) for block in _blocks_of(row["message"])]
    blocks = [_modernised(block) if block.get("tool_use_id") in agent.file_calls else block for block in recorded]
    if agent.history and agent.history[-1].role == "user":
        agent.history[-1].extend(blocks, time_of(row))
    else:
        agent.history.append(_Message("user", blocks, time_of(row)))
    agent.history[-1].modernised |= blocks != recorded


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
