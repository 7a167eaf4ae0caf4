"""Drift fingerprints: did the start of the prompt change, where, and who changed it? Growth is not drift."""

from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from headroom_core.digest import digest, fingerprint
from headroom_core.memo import Memo
from headroom_core.read.request import Request
from headroom_core.usage.manifest import Drift
from headroom_core.wire.spans import Node
from headroom_core.wire.splice import Edit, array_of, splice

MESSAGES = 3
# Inside these a `cache_control` key is the user's data.
DATA_KEYS = frozenset({"input", "arguments", "json", "input_schema"})
IGNORED_KEYS = frozenset({"cache_control", "prompt_cache_breakpoint", "internal_chat_message_metadata_passthrough"})

type Prints = Mapping[str, tuple[str, str]]
"""For each axis, a hash of what the client sent and one of what we sent."""

_known: Memo[str, str] = Memo(4096)


def prints_of(request: Request, edits: Sequence[Edit]) -> Prints:
    envelope = request.envelope
    tools = envelope.fields.get("tools") or request.tools
    axes: dict[str, Sequence[Node]] = {"system": envelope.system, "tools": [tools] if tools else []}
    if envelope.parent:  # What it leaves out is unchanged on the server.
        axes = {axis: nodes for axis, nodes in axes.items() if nodes}
    else:
        axes |= {f"message {n}": [span] for n, span in enumerate(request.history.spans(0, MESSAGES), 1)}
    return {axis: _both(nodes, edits) for axis, nodes in axes.items()}


def compare(earlier: Prints, now: Prints) -> list[Drift]:
    changed = [axis for axis in now if axis in earlier and earlier[axis][1] != now[axis][1]]
    return [Drift(axis, "headroom" if earlier[axis][0] == now[axis][0] else "client") for axis in changed]


def print_of(parts: Sequence[bytes]) -> str:
    raw = array_of(parts)
    if not (found := _known.get(key := digest(raw))):
        _known.put(key, found := fingerprint(_as_provider_sees(orjson.loads(raw))))
    return found


def _both(nodes: Sequence[Node], edits: Sequence[Edit]) -> tuple[str, str]:
    theirs = [node.raw for node in nodes]
    ours = [splice(raw, _within(node, edits)) for node, raw in zip(nodes, theirs, strict=True)]
    found = print_of(theirs)
    return found, found if ours == theirs else print_of(ours)


def _within(node: Node, edits: Sequence[Edit]) -> list[Edit]:
    inside = (edit for edit in edits if node.start <= edit.start < node.end and edit.end <= node.end)
    return [edit.shifted(-node.start) for edit in inside]


def _as_provider_sees(value: Any) -> Any:
    if isinstance(value, list):
        loaded = [each for each in value if not (isinstance(each, dict) and each.get("defer_loading"))]
        elements = [_as_provider_sees(each) for each in loaded]
        return elements[0] if len(elements) == 1 and isinstance(elements[0], str) else elements
    if not isinstance(value, dict):
        return value
    kept = {k: v if k in DATA_KEYS else _as_provider_sees(v) for k, v in value.items() if k not in IGNORED_KEYS}
    return kept["text"] if kept.keys() == {"type", "text"} and kept["type"] == "text" else kept
