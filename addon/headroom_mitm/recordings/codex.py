"""Codex's rollouts: a row for each history item, and a token count after each response."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from headroom_core.digest import fingerprint
from headroom_core.wire.reply import Json
from headroom_core.wire.spans import dumps
from headroom_core.wire.splice import array_of, object_of
from headroom_mitm.recordings.recorded import Recorded

HEADERS = {"user-agent": "codex_cli/"}
FIXED = {"tools": b'[{"name":"unrecorded"}]', "store": b"false"}


def read(rows: Sequence[Json]) -> Iterator[Recorded]:
    history: list[bytes] = []
    pending: list[Json] = []
    model = ""
    for row in rows:
        match row["type"], row.get("payload"):
            case "turn_context", {"model": str(model)}:
                pass
            case "compacted", dict(summary):
                history, pending = [dumps(item) for item in summary.get("replacement_history") or ()], []
            case "response_item", dict(item):
                pending.append(item)
            case "event_msg", {"type": "token_count", "info": {"last_token_usage": counts} as info}:
                if output := [item for item in pending if _is_output(item)]:
                    asked = [*history, *map(dumps, pending[: pending.index(output[0])])]
                    body = object_of(FIXED | {"model": dumps(model), "input": array_of(asked)})
                    key, at = fingerprint(output, info), datetime.fromisoformat(row["timestamp"]).timestamp()
                    document = dumps({"id": key, "output": output, "usage": _usage(counts)})
                    yield Recorded(key, at, "/v1/responses", HEADERS, body, document)
                    history, pending = [*history, *map(dumps, pending)], []


def _is_output(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type", "").endswith(("_call", "reasoning"))


def _usage(counts: Json) -> Json:
    cached = {"cached_tokens": counts.get("cached_input_tokens")}
    return counts | {"input_tokens_details": cached | {"cache_write_tokens": counts.get("cache_write_input_tokens")}}
