"""OpenAI Chat Completions, and the many services that speak it."""

import re
from collections.abc import Collection, Sequence

from headroom_core.wire import openai, sse
from headroom_core.wire.call import Call
from headroom_core.wire.reply import Joiner, Json, Reply, Usage
from headroom_core.wire.shape import (
    Envelope,
    Item,
    Text,
    Tool,
    history_in,
    parse_arguments,
    text_nodes,
    tools_in,
)
from headroom_core.wire.spans import Node

STREAMED_IN_PIECES = ("content", "refusal", "reasoning", "reasoning_content", "arguments", "input")
DETAIL_PIECES = ("text", "summary")


class Chat(openai.OpenAI):
    name = "chat"
    history_key = "messages"
    paths = re.compile(r"/chat/completions$")

    def envelope(self, path: str, root: Node) -> Envelope:
        fields = root.members()
        return Envelope(
            root,
            fields,
            history_in(fields, self.history_key),
            model=fields.text("model"),
            tools=tools_in(fields),
            streams=fields.value("stream") is True,
            may_call=fields.value("tool_choice", "auto") == "auto",
            joinable=fields.value("n", 1) == 1,
            fast=fields.text("service_tier") in openai.FAST_TIERS,
        )

    def item(self, node: Node) -> Item:
        message = node.members()
        role = message.text("role")
        strings = text_nodes(message.get("content"), "text")
        if role == "assistant":
            return Item(
                node,
                "assistant",
                calls=[_call(call) for call in message.value("tool_calls", [])],
                said="".join(string.value for string in strings),
                signed=node.holds(b'signature"'),  # Gateways pass it on under several names.
            )
        if role not in ("user", "tool"):
            return Item(node, "system")
        call = Call(message.text("tool_call_id"), "", None) if role == "tool" else None
        return Item(node, "user", [Text(string, call) for string in strings])

    def declaration(self, tool: Tool) -> Json:
        described = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        return {"type": "function", "function": described}

    def result(self, call: Call, text: str) -> Json:
        return {"role": "tool", "tool_call_id": call.id, "content": text}

    def reply(self) -> Reply:
        return _Reply()

    def joiner(self, own: Collection[str]) -> Joiner:
        return _Joiner(own)


def _call(call: Json) -> Call:
    if custom := call.get("custom"):
        return Call(call.get("id") or "", custom["name"], custom.get("input"))
    return Call(call.get("id") or "", call["function"]["name"], parse_arguments(call["function"].get("arguments")))


def _tool_of(call: Json) -> str | None:
    return (call.get("function") or {}).get("name")


def _accumulate(whole: Json, delta: Json) -> None:
    """Add a piece of a streamed message to what has come of it so far."""
    for key, piece in delta.items():
        if key == "reasoning_details":
            for detail in piece or ():
                _add_detail(whole.setdefault(key, []), detail)
        elif isinstance(piece, dict):
            _accumulate(whole.setdefault(key, {}), piece)
        elif isinstance(piece, list):
            whole[key] = whole.get(key, []) + piece
        elif isinstance(piece, str) and key in STREAMED_IN_PIECES:
            whole[key] = (whole.get(key) or "") + piece
        elif piece and key != "index":
            whole[key] = piece


def _add_detail(details: list[Json], piece: Json) -> None:
    """OpenRouter streams each block of reasoning in pieces, and wants it back whole. An encrypted one comes whole."""
    last = details[-1] if details else {}
    same_block = all(last.get(key) == piece.get(key) for key in ("type", "index"))
    if not same_block or "data" in piece or last.get("signature"):
        details.append(dict(piece))
        return
    for key, value in piece.items():
        if key in DETAIL_PIECES:
            last[key] = (last.get(key) or "") + (value or "")
        elif value is not None:
            last[key] = value


class _Reply(Reply):
    has_epilogue = True

    def __init__(self) -> None:
        super().__init__()
        self._message: Json = {"role": "assistant", "content": None}
        self._calls: dict[int, Json] = {}
        self._counts: Json = {}

    def take_event(self, event: Json) -> None:
        self.id = event.get("id") or self.id
        self._counts = event.get("usage") or self._counts
        for choice in event.get("choices") or ():
            if not choice.get("index"):
                delta = dict(choice.get("delta") or choice.get("message") or {})
                for position, call in enumerate(delta.pop("tool_calls", None) or ()):
                    _accumulate(self._calls.setdefault(call.get("index", position), {}), call)
                delta.pop("annotations", None)  # Not accepted as input.
                _accumulate(self._message, delta)
                self.complete |= bool(choice.get("finish_reason"))
                self.cut_off |= choice.get("finish_reason") == "length"

    def take_document(self, document: Json) -> None:
        self.take_event(document)

    def items(self) -> list[Json]:
        if self._calls:
            return [self._message | {"tool_calls": list(self._calls.values())}]
        return [self._message]

    def drop_calls(self, tools: Collection[str]) -> None:
        self._calls = {index: call for index, call in self._calls.items() if _tool_of(call) not in tools}
        if not self._calls and self._message["content"] is None:
            self._message["content"] = ""  # A message needs content or calls.

    def usage(self) -> Usage:
        return openai.usage_of(self._counts, "prompt_tokens", "completion_tokens")


class _Joiner(Joiner):
    def __init__(self, own: Collection[str]) -> None:
        super().__init__(own)
        self._id = ""
        self._held: list[Json] = []

    def show(self, event: Json) -> Json | None:
        if "error" in event:
            return event
        self._id = self._id or event.get("id", "")
        event = event | {"id": self._id}
        if not event.get("choices"):
            self._held.append(event)
            return None
        choice = event["choices"][0]
        delta = dict(choice.get("delta") or {})
        if not self.first_round:
            delta.pop("role", None)
        pieces = enumerate(delta.pop("tool_calls", None) or ())
        placed = [call | {"index": self.place(call.get("index", at), _tool_of(call))} for at, call in pieces]
        if shown := [call for call in placed if call["index"] is not None]:
            delta["tool_calls"] = shown
        if choice.get("finish_reason") or event.get("usage"):
            self._held.append(event | {"choices": [choice | {"delta": {}}]})
        if not any(delta.values()):
            return None
        return event | {"choices": [choice | {"delta": delta, "finish_reason": None}], "usage": None}

    def next_round(self) -> None:
        super().next_round()
        self._held.clear()

    def ending(self, last: Reply) -> bytes:
        return b"".join(map(sse.encode, self._held)) + b"data: [DONE]\n\n"

    def document(self, documents: Sequence[Json]) -> Json:
        messages = [each["choices"][0]["message"] for each in documents]
        text = "\n\n".join(message["content"] for message in messages if message.get("content"))
        message = messages[-1] | {"content": text or None}
        if calls := [call for call in message.pop("tool_calls", None) or () if _tool_of(call) not in self.own]:
            message["tool_calls"] = calls
        choice = documents[-1]["choices"][0] | {"message": message}
        return documents[-1] | {"choices": [choice]}

    def error(self, message: str) -> Json:
        return openai.server_error(message)
