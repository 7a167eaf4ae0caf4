"""Drift fingerprints: did the start of the prompt change, where, and who changed it? Growth is not drift."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import orjson

from headroom_core.hashing import digest, fingerprint
from headroom_core.memo import Memo
from headroom_core.read.request import Request
from headroom_core.usage.manifest import Drift
from headroom_core.wire.spans import Node
from headroom_core.wire.splice import Edit, array_of, splice

MESSAGES = 3
DATA_KEYS = frozenset({"input", "arguments", "json", "input_schema"})
"""Inside these, a `cache_control` key is the user's data."""
IGNORED_KEYS = frozenset({"cache_control", "prompt_cache_breakpoint", "internal_chat_message_metadata_passthrough"})
SYSTEM = "system"
TOOLS = "tools"

type Prints = Mapping[str, tuple[str, str]]
"""For each part of the prompt's start, a hash of what the client sent and one of what we sent."""

_known: Memo[str, str] = Memo(4096)


def prints_of(request: Request, edits: Sequence[Edit]) -> Prints:
    """The fingerprints of a request, without and with our edits."""
    return {part: _both_prints(nodes, edits) for part, nodes in _parts(request).items()}


def heads_of(request: Request, prints: Prints) -> tuple[str, str]:
    """Short hashes of the system prompt and tools: the client's, and ours if that differs.

    Both are empty if the server holds them, or there are no prints.
    """
    if request.envelope.parent or not prints:
        return "", ""
    pairs = [pair for part, pair in prints.items() if _axis(request, part) in (SYSTEM, TOOLS)]
    theirs, ours = (fingerprint(side)[:6] for side in zip(*pairs, strict=True))
    return theirs, "" if ours == theirs else ours


def compare(request: Request, earlier: Prints, now: Prints) -> list[Drift]:
    """What the provider sees to have changed since the earlier request."""
    drifts = []
    for part, (theirs, ours) in now.items():
        if part in earlier and earlier[part][1] != ours:
            drifts.append(Drift(_axis(request, part), "headroom" if earlier[part][0] == theirs else "client"))
    return list(dict.fromkeys(drifts))


def has_changed(request: Request, earlier: Prints, axes: Collection[str]) -> bool:
    """Whether the client has changed any of these axes."""
    for part, nodes in _parts(request).items():
        is_wanted = part in earlier and _axis(request, part) in axes
        if is_wanted and earlier[part][0] != print_of([node.raw for node in nodes]):
            return True
    return False


def texts_of(request: Request) -> dict[str, str]:
    """The text of each axis as the client sent it, laid out for a person to compare."""
    values: dict[str, list[Any]] = {}
    for part, nodes in _parts(request).items():
        values.setdefault(_axis(request, part), []).extend(node.value for node in nodes)
    layout = orjson.OPT_INDENT_2 | orjson.OPT_SORT_KEYS
    return {
        axis: orjson.dumps(_as_provider_sees(value), option=layout).decode().replace("\\n", "\n")
        for axis, value in values.items()
    }


def print_of(parts: Sequence[bytes]) -> str:
    """The fingerprint of JSON values, as the provider sees them."""
    raw = array_of(parts)
    key = digest(raw)
    found = _known.get(key)
    if not found:
        found = key
        with suppress(ValueError):  # The provider will refuse what is not valid.
            found = fingerprint(_as_provider_sees(orjson.loads(raw)))
        _known.put(key, found)
    return found


def _parts(request: Request) -> dict[str, Sequence[Node]]:
    envelope = request.envelope
    tools = envelope.fields.get("tools") or request.tools
    parts: dict[str, Sequence[Node]] = {SYSTEM: request.system, TOOLS: [tools] if tools else []}
    if envelope.parent:  # What it leaves out is unchanged on the server.
        return {part: nodes for part, nodes in parts.items() if nodes}
    return parts | {f"message {n}": [span] for n, span in enumerate(request.history.spans(0, MESSAGES), 1)}


def _axis(request: Request, part: str) -> str:
    """What a user calls a part. Some shapes keep the system prompt and the tools in their first messages."""
    if part in (SYSTEM, TOOLS):
        return part
    leading = request.history.items[: int(part.removeprefix("message "))]
    if any(item.role != "system" for item in leading):
        return part
    return TOOLS if leading[-1].tools else SYSTEM


def _both_prints(nodes: Sequence[Node], edits: Sequence[Edit]) -> tuple[str, str]:
    theirs = [node.raw for node in nodes]
    ours = [splice(raw, _within(node, edits)) for node, raw in zip(nodes, theirs, strict=True)]
    their_print = print_of(theirs)
    if ours == theirs:
        return their_print, their_print
    return their_print, print_of(ours)


def _within(node: Node, edits: Sequence[Edit]) -> list[Edit]:
    inside = (edit for edit in edits if node.start <= edit.start < node.end and edit.end <= node.end)
    return [edit.shifted(-node.start) for edit in inside]


def _as_provider_sees(value: Any) -> Any:
    """A value without cache markers and deferred tools, and with a single text block as a string."""
    if isinstance(value, list):
        loaded = [each for each in value if not (isinstance(each, dict) and each.get("defer_loading"))]
        elements = [_as_provider_sees(each) for each in loaded]
        if len(elements) == 1 and isinstance(elements[0], str):
            return elements[0]
        return elements
    if not isinstance(value, dict):
        return value
    kept = {k: v if k in DATA_KEYS else _as_provider_sees(v) for k, v in value.items() if k not in IGNORED_KEYS}
    if kept.keys() == {"type", "text"} and kept["type"] == "text":
        return kept["text"]
    return kept
