"""Claude Code's transcripts: a row for each user message and for each block of an assistant message."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from headroom_core.wire.reply import Json
from headroom_core.wire.spans import dumps
from headroom_core.wire.splice import array_of, object_of
from headroom_mitm.recordings.recorded import Recorded

HEADERS = {"user-agent": "claude-cli/"}
TOOLS = b'[{"name":"unrecorded"}]'


def read(rows: Sequence[Json]) -> Iterator[Recorded]:
    for history in _histories(rows):
        sent: list[bytes] = []
        for message in history:
            if message["role"] == "assistant" and sent and message.get("usage"):
                body = object_of({"model": dumps(message["model"]), "tools": TOOLS, "messages": array_of(sent)})
                yield Recorded(message["id"], message["at"], "/v1/messages", HEADERS, body, dumps(message))
            sent.append(dumps({"role": message["role"], "content": message["content"]}))


def _histories(rows: Sequence[Json]) -> list[list[Json]]:
    """One for each agent, and a new one after each compaction and each rewind."""
    current: dict[object, list[Json]] = defaultdict(list)
    ended: list[list[Json]] = []
    places: dict[str | None, tuple[list[Json], int]] = {None: ([], 0)}  # The history up to each row.
    for row in rows:
        agent, message = row.get("isSidechain") and row.get("agentId", True), row.get("message")
        place = places.get(row.get("parentUuid", ""))
        if row.get("subtype") == "compact_boundary":
            ended.append(current.pop(agent, []))
            places, place = {None: ([], 0)}, None
        elif row["type"] in ("user", "assistant") and message and message.get("model") != "<synthetic>":
            if place and _is_prompt(message) and _is_behind(*place, current[agent]):
                ended.append(current[agent])
                current[agent] = [dict(each) for each in place[0][: place[1]]]
            _add(current[agent], message, datetime.fromisoformat(row["timestamp"]).timestamp())
            place = current[agent], len(current[agent])
        if place and "uuid" in row:
            places[row["uuid"]] = place
    return [*ended, *current.values()]


def _is_prompt(message: Json) -> bool:
    """Parallel calls and their results branch too, but only a prompt can follow a rewind."""
    blocks = [] if isinstance(message["content"], str) else message["content"]
    return message["role"] == "user" and not any(block["type"] == "tool_result" for block in blocks)


def _is_behind(history: list[Json], length: int, current: list[Json]) -> bool:
    return history is not current or any(message["role"] == "assistant" for message in history[length:])


def _add(history: list[Json], message: Json, at: float) -> None:
    content = message["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    # A tool may finish while its message is still streaming, so blocks of one message need not be adjacent.
    recent = history[-2:] if message["role"] == "assistant" else history[-1:]
    same = (each for each in recent if (each["role"], each.get("id")) == (message["role"], message.get("id")))
    if begun := next(same, None):
        begun |= message | {"content": begun["content"] + blocks}
    else:
        history.append(message | {"content": blocks, "at": at})
