"""Codex's rollouts: a row for each history item, and a token count after each response."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from headroom_core.hashing import fingerprint
from headroom_core.wire.reply import Json
from headroom_core.wire.spans import Unreadable, dumps
from headroom_core.wire.splice import array_of, object_of
from headroom_mitm.recordings.recorded import NO_REQUEST, UNRECORDED_TOOLS, Recorded, text_in, time_of

HEADERS = {"user-agent": "codex_cli/"}

_ECHOED_COMMAND = re.compile(r"\ACommand: .*?\n(?=Chunk ID: )", re.S)


class _Item(NamedTuple):
    value: Json
    at: float


def read(rows: Iterable[Json]) -> Iterator[Recorded]:
    """The requests of a rollout. Only the history since the last compaction is held in memory."""
    return _Reader().read(rows)


class _Reader:
    def __init__(self) -> None:
        self._meta: Json = {}
        self._family = ""
        """The session that this one was forked from, through any number of forks; or else its own id."""
        self._model = ""
        self._history: list[bytes] = []
        self._history_at = 0.0
        self._pending: list[_Item] = []
        """The items since the last token count."""
        self._last_total: Json | None = None

    def read(self, rows: Iterable[Json]) -> Iterator[Recorded]:
        for row in rows:
            match row["type"], row.get("payload"):
                case "session_meta", dict(meta):
                    self._meta = self._meta or meta
                    self._family = meta.get("forked_from_id") or meta.get("id", "")
                case "turn_context", {"model": str(model)}:
                    self._model = model
                case "compacted", dict(summary):
                    self._history = [dumps(item) for item in summary.get("replacement_history") or ()]
                    self._history_at = time_of(row)
                    self._pending = []
                case "response_item", dict(item) if item.get("type") != "additional_tools":
                    self._pending.append(_Item(_modernised(item), time_of(row)))
                case "event_msg", {"type": "token_count", "info": {"last_token_usage": _} as info}:
                    yield from self._count(info, time_of(row))

    def _count(self, info: Json, now: float) -> Iterator[Recorded]:
        """The request that a token count is for. A count is written again, with the same total, for other reasons."""
        total = info.get("total_token_usage")
        output = [item.value for item in self._pending if _is_output(item.value)]
        is_repeat = total == self._last_total if total else not output
        if is_repeat:
            return
        self._last_total = total
        # A subagent's copy of its parent has the counts, but not all of the output.
        key = fingerprint(self._family, total or output, info["last_token_usage"])
        body: bytes | Unreadable = NO_REQUEST
        at = now
        if output:
            new = self._pending[: [item.value for item in self._pending].index(output[0])]
            body = self._body([*self._history, *(dumps(item.value) for item in new)])
            at = max([self._history_at, *(item.at for item in new)]) or now
            self._history += [dumps(item.value) for item in self._pending]
            self._history_at = self._pending[-1].at
            self._pending = []
        yield Recorded(
            id=key,
            at=at,
            path="/v1/responses",
            headers=HEADERS,
            body=body,
            document=dumps({"id": key, "output": output, "usage": _usage(info["last_token_usage"])}),
            model=self._model,
            session=text_in(self._meta, "session_id") or text_in(self._meta, "id"),
            folder=text_in(self._meta, "cwd"),
        )

    def _body(self, items: list[bytes]) -> bytes:
        settings = {"model": dumps(self._model), "tools": UNRECORDED_TOOLS, "store": b"false"}
        return object_of(settings | {"input": array_of(items)})


def _is_output(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type", "").endswith(("_call", "reasoning"))


def _modernised(item: Json) -> Json:
    """An item as today's client sends it: a result does not begin by repeating its command."""
    if isinstance(item.get("output"), str):
        return item | {"output": _ECHOED_COMMAND.sub("", item["output"])}
    return item


def _usage(counts: Json) -> Json:
    """Codex's counts in the form of the API's."""
    details = {
        "cached_tokens": counts.get("cached_input_tokens"),
        "cache_write_tokens": counts.get("cache_write_input_tokens"),
    }
    return counts | {"input_tokens_details": details}
