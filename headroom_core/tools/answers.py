"""The tools that we add to a conversation, and their answers. Both routes of retrieval serve all of them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from headroom_core.compress import tokens
from headroom_core.conversation import originals
from headroom_core.conversation.ledger import Conversation, Entry
from headroom_core.memory import recall
from headroom_core.read.request import Request
from headroom_core.store.guard import Guard
from headroom_core.tools.retrieve import MISS, RETRIEVE, excerpt
from headroom_core.usage.manifest import Line, Share
from headroom_core.wire.call import Call
from headroom_core.wire.spans import dumps


def answer(guard: Guard, request: Request, conversation: Conversation, call: Call) -> Entry:
    """Its line counts the call and the answer as added, since without us there would be neither."""
    given = call.arguments if isinstance(call.arguments, dict) else {}
    arguments = {key: _as_text(value) for key, value in given.items() if value is not None}
    shape = reason = ""
    if call.name != RETRIEVE.name:
        text = recall.answer(guard, conversation.terms.project, call.name, arguments)
    elif (asked := originals.HASH.search(arguments.get("hash", ""))) and (
        original := originals.find(guard, request, conversation, asked[0])
    ):
        text, shape = excerpt(original.text, arguments.get("lines", ""), arguments.get("pattern", "")), original.shape
    else:
        text, reason = MISS, "miss"
    added = tokens.count(text) + tokens.count(call.name + dumps(given).decode())
    return Entry(Line(call.name, "answered", reason, [_feature(call.name)], after=added, shape=shape), text)


def cost_of(names: Sequence[str], declarations: Sequence[bytes]) -> list[Share]:
    return [Share(name, _feature(name), -_count(each)) for name, each in zip(names, declarations, strict=True)]


@lru_cache(64)
def _count(declaration: bytes) -> int:
    return tokens.count(declaration.decode())


def _feature(tool: str) -> str:
    return "retrieval" if tool == RETRIEVE.name else "memory"


def _as_text(value: Any) -> str:
    """Models also write a range as a number or as a pair."""
    return "-".join(map(str, value)) if isinstance(value, list) else str(value)
