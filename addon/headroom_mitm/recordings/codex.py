"""Codex's rollouts: a row for each history item, and a token count after each response."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from headroom_core.conversation import opening
from headroom_core.hashing import fingerprint
from headroom_core.wire import openai
from headroom_core.wire.reply import Json
from headroom_core.wire.shape import Lifetime
from headroom_core.wire.spans import dumps
from headroom_core.wire.splice import array_of, object_of
from headroom_mitm.clients import CODEX
from headroom_mitm.recordings.bodies import BodyWriter, with_digest
from headroom_mitm.recordings.recorded import Recorded, size_of, text_in, time_of
from headroom_mitm.recordings.sketch import Sketch, Transcribed

NAME = "codex"
HEADERS = {"user-agent": "codex_cli/"}
LIFETIME = Lifetime(1800)
"""The least that the provider keeps a history cached."""
ANY_SKILL = opening.SKILL + "*"
"""Codex uses a skill by reading its file, which need not tell its name."""

_ECHOED_COMMAND = re.compile(r"\ACommand: .*?\n(?=Chunk ID: )", re.S)
_TOOL_IN_SCRIPT = re.compile(r"\b(mcp__\w+?|[a-z][a-z0-9_]*?)__\w")


def folders() -> list[Path]:
    """Where the client may keep transcripts."""
    return [CODEX.folder / "sessions", CODEX.folder / "archived_sessions"]


def is_own(row: Json) -> bool:
    """Whether a row is from a rollout."""
    return "payload" in row


def read(rows: Iterable[Json]) -> Iterator[Transcribed]:
    """The requests of a rollout. Only the history since the last compaction is held in memory."""
    return _RolloutReader().read(rows)


@dataclass(eq=False)
class _RolloutItem:
    value: Json
    at: float = 0.0

    @cached_property
    def encoded(self) -> bytes:
        return dumps(with_digest(_modernised(self.value), "encrypted_content"))


class _RolloutReader:
    def __init__(self) -> None:
        self._meta: Json = {}
        self._family = ""
        """The session that this one was forked from, through any number of forks; or else its own id."""
        self._model = ""
        self._fast = False
        self._login = False
        self._writer = BodyWriter("input", lambda parent: {"previous_response_id": parent} if parent else {})
        self._tools: list[Json] = []
        self._history: list[_RolloutItem] = []
        self._pending: list[_RolloutItem] = []
        """The items since the last token count."""
        self._coming = Sketch()
        """What is known so far of the next request."""
        self._last_total: Json | None = None
        self._uncounted: Json = {}
        """The latest record of a response's usage, unless a token count has followed it."""

    def read(self, rows: Iterable[Json]) -> Iterator[Transcribed]:
        for row in rows:
            match row["type"], row.get("payload"):
                case "response_item", {"type": "additional_tools", "tools": list(tools)}:
                    self._tools = tools
                case "response_item", dict(item):
                    self._pending.append(_RolloutItem(item, time_of(row)))
                case "event_msg", {"type": "token_count", "info": {"last_token_usage": _} as info}:
                    self._login |= _has_plan(row["payload"])
                    yield from self._count(info, time_of(row))
                case "token_usage_record", dict(record) if "usage" in record:
                    self._uncounted = record
                case "compacted", dict(summary):
                    yield from self._compact(summary, time_of(row))
                case "session_meta", dict(meta):
                    self._meta = self._meta or meta
                    self._family = meta.get("forked_from_id") or meta.get("id", "")
                    self._login |= bool(meta.get("creator_account_id"))
                case "turn_context", {"model": str(model)}:
                    self._model = model
                case "event_msg", {"type": "thread_settings_applied", "thread_settings": dict(settings)}:
                    self._fast = settings.get("service_tier") in openai.FAST_TIERS

    def _count(self, info: Json, now: float) -> Iterator[Transcribed]:
        """The request that a token count is for. A count is written again, with the same total, for other reasons."""
        total = info.get("total_token_usage")
        output = [item for item in self._pending if _is_output(item.value)]
        is_repeat = total == self._last_total if total else not output
        if is_repeat:
            return
        self._last_total = total
        self._uncounted = {}
        counts = info["last_token_usage"]
        # A subagent's copy of its parent has the counts, but not all of the output.
        key = fingerprint(self._family, total or [item.value for item in output], counts)
        if not output:
            yield self._request(Sketch(id=key, at=now), counts, [], [])
            return
        first_output = self._pending.index(output[0])
        sent = self._history + self._pending[:first_output]
        sketch = self._coming
        sketch.id = key
        sketch.at = max((item.at for item in sent[-first_output - 1 :]), default=0.0) or now
        if not self._history:
            sketch.opening = opening.parts_of(self._tools, [item.value for item in sent])
            sketch.shows_tools = bool(self._tools)
        self._coming = Sketch()
        for position, item in enumerate(self._pending):
            is_later_input = position > first_output and not _is_output(item.value)
            _note(self._coming if is_later_input else sketch, item.value)
        self._history += self._pending
        self._pending = []
        yield self._request(sketch, counts, sent, output)

    def _compact(self, summary: Json, now: float) -> Iterator[Transcribed]:
        """Begin a new history. The request for the summary gets no token count, but has a record of its usage."""
        if record := self._uncounted:
            key = fingerprint(self._family, record.get("response_id"), record["usage"])
            sent = [*self._history, *self._pending, _RolloutItem({"type": "compaction_trigger"})]
            at = max(item.at for item in sent) or now
            yield self._request(Sketch(id=key, at=at, is_compaction=True), record["usage"], sent, [])
        self._history = [_RolloutItem(item, now) for item in summary.get("replacement_history") or ()]
        self._pending = []
        self._uncounted = {}
        self._coming = Sketch(compacted=True)

    def _request(
        self, sketch: Sketch, counts: Json, sent: list[_RolloutItem], output: list[_RolloutItem]
    ) -> Transcribed:
        usage = _usage(counts)
        thread = text_in(self._meta, "id")
        sketch.client = NAME
        sketch.version = text_in(self._meta, "cli_version")
        sketch.session = text_in(self._meta, "session_id") or thread
        sketch.subagent = "" if thread == sketch.session else thread
        sketch.login = self._login
        sketch.attended = not sketch.subagent and self._meta.get("source") != "exec"
        sketch.model = self._model
        sketch.fast = self._fast
        sketch.usage = openai.usage_of(usage, "input_tokens", "output_tokens")
        sketch.lifetime = LIFETIME
        return Transcribed(sketch, partial(self._recorded, sketch, sent, output, usage))

    def _recorded(self, sketch: Sketch, sent: list[_RolloutItem], output: list[_RolloutItem], usage: Json) -> Recorded:
        body, resend = self._writer.short({"model": sketch.model}, sent, sketch.id, output)
        items = array_of([item.encoded for item in output])
        return Recorded(
            id=sketch.id,
            at=sketch.at,
            path="/v1/responses",
            headers=HEADERS,
            body=body,
            resend=resend,
            document=object_of({"id": dumps(sketch.id), "output": items, "usage": dumps(usage)}),
            model=sketch.model,
            session=sketch.session,
            folder=text_in(self._meta, "cwd"),
            login=sketch.login,
            fast=sketch.fast,
        )


def _note(sketch: Sketch, item: Json) -> None:
    """Add an item of a request, or of its response, to the request's sketch."""
    kind = item.get("type", "")
    if kind.endswith("_output"):
        sketch.results += 1
        sketch.results_size += size_of(item.get("output"))
    elif kind.endswith("_call"):
        arguments = str(item.get("input") or item.get("arguments") or "")
        tools = [item.get("namespace") or item.get("name") or kind.removesuffix("_call")]
        sketch.uses += tuple(map(opening.part_called, tools + _TOOL_IN_SCRIPT.findall(arguments)))
        sketch.uses += (ANY_SKILL,) * ("SKILL.md" in arguments)
        sketch.said_size += len(arguments)
    elif item.get("role") == "user":
        sketch.prompted = True
        sketch.uses += (ANY_SKILL,) * (b'"<skill>' in dumps(item))


def _has_plan(count: Json) -> bool:
    """Whether a token count tells of a subscription's limits."""
    limits = count.get("rate_limits") or {}
    return bool(limits.get("primary") or limits.get("plan_type"))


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
