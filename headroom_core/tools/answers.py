"""The answers to calls of our own tools. Both routes of retrieval serve all of them."""

from dataclasses import dataclass
from typing import Any

from headroom_core.compress import tokens
from headroom_core.conversation.ledger import Entry
from headroom_core.conversation.originals import HASH, Originals
from headroom_core.memory.recall import Notebook
from headroom_core.tools.retrieve import MISS, RETRIEVE, excerpt
from headroom_core.usage.codes import Reason
from headroom_core.usage.manifest import Action, Line
from headroom_core.wire.call import Call
from headroom_core.wire.spans import dumps


@dataclass(frozen=True)
class Answers:
    """What one request's calls to our tools are answered from."""

    originals: Originals
    notebook: Notebook

    def to(self, call: Call) -> Entry:
        """The answer to a call. Its line counts both as added, since without us there would be neither."""
        given = call.arguments if isinstance(call.arguments, dict) else {}
        arguments = {key: _as_text(value) for key, value in given.items() if value is not None}
        if call.name != RETRIEVE.name:
            return _entry(call, self.notebook.answer(call.name, arguments))
        asked = HASH.search(arguments.get("hash", ""))
        original = asked and self.originals.find(asked[0])
        if not original:
            return _entry(call, MISS, reason=Reason.MISS)
        text = excerpt(original.text, arguments.get("lines", ""), arguments.get("pattern", ""))
        return _entry(call, text, shape=original.shape)


def feature_of(tool: str) -> str:
    """What the statistics charge a tool of ours to."""
    return "retrieval" if tool == RETRIEVE.name else "memory"


def _entry(call: Call, text: str, reason: str = "", shape: str = "") -> Entry:
    added = tokens.count(text) + tokens.count(call.name + dumps(call.arguments).decode())
    return Entry(Line(call.name, Action.ANSWERED, reason, [feature_of(call.name)], after=added, shape=shape), text)


def _as_text(value: Any) -> str:
    """An argument as text. Models also write a range as a number or as a pair."""
    if isinstance(value, list):
        return "-".join(map(str, value))
    return str(value)
