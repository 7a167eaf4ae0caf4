"""OpenAI Responses, as HTTP bodies and as WebSocket frames, with tools at the top level or in an input item."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from headroom_core.wire import openai, sse
from headroom_core.wire.call import Call
from headroom_core.wire.reply import Joiner, Json, Reply, Usage
from headroom_core.wire.shape import (
    Envelope,
    Item,
    LateForm,
    Text,
    Tool,
    history_in,
    is_by_program,
    parse_arguments,
    text_nodes,
    tools_in,
)
from headroom_core.wire.spans import Members, Node
from headroom_core.wire.splice import array_of, object_of, replace, splice

TEXT_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output", "apply_patch_call_output")
ENDINGS = ("response.completed", "response.incomplete")


class Responses(openai.OpenAI):
    name = "responses"
    history_key = "input"
    paths = re.compile(r"/responses(/compact|/input_tokens)?$")
    binds_thinking = False

    def envelope(self, path: str, root: Node) -> Envelope:
        fields = root.members()
        framed = "type" in fields
        in_conversation = bool(fields.value("conversation"))
        streams = framed or fields.value("stream") is True
        prewarms = not fields.value("generate", True) or fields.members("prompt_cache_options").value("prewarm")
        parent = fields.string("previous_response_id")
        return Envelope(
            root,
            fields,
            fields.string("input") or history_in(fields, self.history_key),
            model=fields.text("model"),
            tools=tools_in(fields),
            parent=parent,
            streams=streams,
            generates=path.endswith("/responses") and not prewarms,
            side=not path.endswith("/responses"),
            held=framed or in_conversation or parent is not None,
            resumable=framed or fields.value("store", True),
            may_call=fields.value("tool_choice", "auto") == "auto",
            joinable=not (framed or in_conversation or fields.value("background")),
            # A stream shows its id before we know whether there will be a hidden round.
            joins_to_dead_end=streams and parent is not None,
            server_clears=bool(fields.value("context_management")) or fields.text("truncation") == "auto",
            fast=fields.text("service_tier") in openai.FAST_TIERS,
        )

    def system(self, envelope: Envelope) -> list[Node]:
        return text_nodes(envelope.fields.string("instructions"))

    def item(self, node: Node) -> Item:
        if node.is_string:
            return Item(node, "user", [Text(node)])
        item = node.members()
        kind = item.text("type") or "message"
        role = item.text("role")
        if kind.endswith("_output"):
            call = Call(item.text("call_id"), item.text("name"), None)
            return Item(node, "user", [Text(string, call) for string in _outputs(kind, item)], answers=call.id)
        if kind.endswith("_call"):
            return Item(node, "assistant", calls=[_call(node.value)] if "call_id" in item else [])
        if kind in ("reasoning", "item_reference"):  # A reference stands for an item of an earlier response.
            proofs = list(filter(None, map(item.text, ("encrypted_content", "id"))))
            return Item(node, "assistant", signed=item.string("encrypted_content") is not None, proofs=proofs)
        if kind == "message" and role in ("user", "assistant"):
            strings = text_nodes(item.get("content"), "input_text", "output_text")
            if role == "user":
                return Item(node, "user", [Text(string) for string in strings])
            return Item(node, "assistant", said="".join(string.value for string in strings), proofs=[item.text("id")])
        if kind == "additional_tools":
            return Item(node, "system", tools=_function_list(item))
        return Item(node, "system", compacts=kind == "compaction", asks_for_summary=kind == "compaction_trigger")

    def declaration(self, tool: Tool) -> Json:
        described = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        return {"type": "function", **described, "strict": False}

    def late_forms(self, envelope: Envelope, betas: Collection[str]) -> Sequence[LateForm]:
        # The model is known to take tools in its history if the client puts its own there.
        return () if envelope.tools else [LateForm.INLINE]

    def late_declaration(self, tools: Sequence[Tool], form: LateForm) -> Json:
        return {"type": "additional_tools", "role": "developer", "tools": [self.declaration(tool) for tool in tools]}

    def lost_history_error(self) -> tuple[int, Json]:
        message = "The Headroom proxy asks for the whole history, in order to change it."
        error = {"type": "invalid_request_error", "code": "previous_response_not_found", "message": message}
        return 400, {"type": "error", "status": 400, "error": error}

    def result(self, call: Call, text: str) -> Json:
        return {"type": "function_call_output", "call_id": call.id, "output": text}

    def reply(self) -> Reply:
        return _Reply()

    def joiner(self, own: Collection[str]) -> Joiner:
        return _Joiner(own)

    def continuation(self, sent: Envelope, reply: Reply, results: list[bytes]) -> bytes:
        if sent.history.is_array:
            return super().continuation(sent, reply, results)
        asked = object_of({"role": b'"user"', "content": sent.history.raw})
        return splice(sent.root.data, [replace(sent.history, array_of([asked, *reply.history(), *results]))])


def _outputs(kind: str, item: Members) -> list[Node]:
    if kind == "shell_call_output":
        runs = [run.members() for run in item.elements("output")]
        return [string for run in runs for key in ("stdout", "stderr") if (string := run.string(key))]
    if kind in TEXT_OUTPUTS:
        return text_nodes(item.get("output"), "input_text")
    return []


def _call(item: Json) -> Call:
    arguments: Any = item.get("arguments", item.get("input") or item.get("action") or item.get("operation"))
    if item["type"] == "function_call":
        arguments = parse_arguments(arguments)
    name = item.get("name") or item["type"].removesuffix("_call")
    environment = item.get("environment") or {}
    hosted = item.get("execution") == "server" or environment.get("type", "local") != "local"
    return Call(item.get("call_id") or "", name, arguments, is_by_program(item), hosted)


def _function_list(item: Members) -> Node | None:
    """Codex's code mode keeps its plain functions in a namespace."""
    namespaces = [tool.members() for tool in item.elements("tools")]
    plain = (each for each in namespaces if (each.text("type"), each.text("name")) == ("namespace", "functions"))
    return tools_in(next(plain, item))


class _Reply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._output: list[Json] = []
        self._counts: Json = {}

    def take_event(self, event: Json) -> None:
        if event.get("type") == "response.output_item.done":
            self._output.append(event["item"])
        elif event.get("type") in ENDINGS:
            self.take_document(event["response"])

    def take_document(self, document: Json) -> None:
        # The ChatGPT back end leaves the output out of its last event.
        self._output = self._output or document.get("output") or []
        self.id = document.get("id", "")
        self._counts = document.get("usage") or {}
        self.cut_off = document.get("status") == "incomplete"
        self.complete = bool(self.id) and document.get("status") not in ("failed", "queued", "in_progress")

    def items(self) -> list[Json]:
        return self._output

    def drop_calls(self, tools: Collection[str]) -> None:
        self._output = [item for item in self._output if _tool_of(item) not in tools]

    def usage(self) -> Usage:
        return openai.usage_of(self._counts, "input_tokens", "output_tokens")


class _Joiner(Joiner):
    def __init__(self, own: Collection[str]) -> None:
        super().__init__(own)
        self._id = ""
        self._sequence = -1
        self._output: list[Json] = []
        self._last: Json = {}

    def show(self, event: Json) -> Json | None:
        if "response" in event:
            self._id = self._id or event["response"].get("id")
            event = event | {"response": event["response"] | {"id": self._id, "output": self._output}}
            self._last = event
            if self.joining and event["type"] != "response.failed":
                return None
        elif "output_index" in event:
            index = self.place(event["output_index"], _tool_of(event.get("item", {})))
            if index is None:
                return None
            if event["type"] == "response.output_item.done":
                self._output.append(event["item"])
            event = event | {"output_index": index}
        return self._numbered(event)

    def ending(self, last: Reply) -> bytes:
        return sse.encode(self._numbered(self._last))

    def document(self, documents: Sequence[Json]) -> Json:
        output = [item for each in documents for item in each["output"] if _tool_of(item) not in self.own]
        return documents[-1] | {"output": output}

    def error(self, message: str) -> Json:
        return openai.server_error(message)

    def error_event(self, error: Json) -> Json:
        return self._numbered(error["error"] | error | {"type": "error"})

    def _numbered(self, event: Json) -> Json:
        self._sequence += 1
        if not self.joining:
            self._sequence = event.get("sequence_number", self._sequence)
        return event | {"sequence_number": self._sequence}


def _tool_of(item: Json) -> str | None:
    return item["name"] if item.get("type") == "function_call" else None
