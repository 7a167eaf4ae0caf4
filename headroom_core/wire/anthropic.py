"""Anthropic Messages: direct, on Vertex and on Bedrock, with token counts and message threads."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from urllib.parse import unquote

from headroom_core.hashing import digest
from headroom_core.wire import sse
from headroom_core.wire.call import Call
from headroom_core.wire.reply import Allowance, Joiner, Json, Reply, Usage, count_in
from headroom_core.wire.shape import (
    FIVE_MINUTES,
    ONE_HOUR,
    UNKNOWN_LIFETIME,
    CacheHints,
    Envelope,
    Item,
    LateForm,
    Lifetime,
    Text,
    Thinking,
    Tool,
    Wire,
    history_in,
    is_by_program,
    text_nodes,
    tools_in,
)
from headroom_core.wire.spans import Members, Node, Unreadable, dumps, loads
from headroom_core.wire.splice import Edit, append, array_of, insert, object_of, remove, replace

BILLING_BLOCK = b'"x-anthropic-billing-header:'
CACHE_MARKER = b'"cache_control":{"type":"ephemeral"}'
THINKING = ("thinking", "redacted_thinking")
LATE_BETAS = {LateForm.INLINE: "inline-tools-", LateForm.BY_NAME: "mid-conversation-tool-changes-"}
FIRST_WITH_SYSTEM_MESSAGES = {"fable": (5, 1), "mythos": (5, 1), "opus": (5, 5), "sonnet": (5, 5), "haiku": (5, 5)}
"""The version from which each family is known to take system messages in its history."""
FIRST_TO_KEEP_THINKING = {"opus": (4, 5), "sonnet": (4, 6), "fable": (5, 0), "mythos": (5, 0)}
"""The version from which each family is known to keep the thinking of finished turns."""
BEYOND_PLAN = ("fable", "mythos")
"""The families that some plans bill as extra usage."""
CLIENTS_TOOLS = ("custom", "bash_", "text_editor_", "computer_", "memory_")
"""The starts of the types of tool that the client runs. The server runs any other."""
LIMIT_HEADER = "anthropic-ratelimit-unified-"
LIMIT_WINDOWS = ("5h", "7d")

_ACCOUNT = re.compile(r"account\w*?\W*([0-9a-f]{8}-[0-9a-f-]{27})")
_MODEL = re.compile(r"claude-([a-z]+)-(\d+)(?:[-.](\d{1,2})\b)?")


class Anthropic(Wire):
    name = "anthropic"
    history_key = "messages"
    paths = re.compile(
        r"/messages(/count_tokens)?$"
        r"|/publishers/anthropic/models/(?P<vertex>[^/]+):(rawPredict|streamRawPredict)$"
        r"|/model/(?P<bedrock>.+)/invoke(-with-response-stream)?$"
    )
    beta_header = "anthropic-beta"
    fixes_betas = True
    keeps_tools = True
    needs_markers = True
    write_price = 1.25
    tokens_per_byte = 0.38

    def envelope(self, path: str, root: Node) -> Envelope:
        fields = root.members()
        route = self.paths.search(path)
        assert route
        if route["bedrock"] and "anthropic_version" not in fields:
            raise Unreadable("not an Anthropic model")
        counts = path.endswith("count_tokens") or route["vertex"] == "count-tokens"
        binary_stream = path.endswith("-stream")
        thread = fields.members("thread")
        context_edits = fields.members("context_management").value("edits", [])
        return Envelope(
            root,
            fields,
            history_in(fields, self.history_key),
            model=fields.text("model") or unquote(route["vertex"] or route["bedrock"] or ""),
            tools=tools_in(fields),
            parent=thread.string("previous_message_id"),
            streams=binary_stream or fields.value("stream") is True,
            generates=not counts,
            side=counts or "compaction" in fields,
            held=bool(thread),
            resumable=bool(thread),
            may_call=fields.members("tool_choice").text("type") in ("", "auto"),
            joinable=not binary_stream,
            server_clears=any(not edit["type"].startswith("clear_thinking") for edit in context_edits),
            account=_account(fields),
            fast=fields.text("speed") == "fast",
            repeats=bool(fields.value("fallback_credit_token") or fields.members("resumption").value("token")),
        )

    def system(self, envelope: Envelope) -> list[Node]:
        blocks = envelope.fields.elements("system") or text_nodes(envelope.fields.string("system"))
        return [block for block in blocks if not _is_billing_block(block)]

    def item(self, node: Node) -> Item:
        message = node.members()
        role = message.text("role")
        if role == "assistant":
            return _assistant(node, message)
        blocks = [block.members() for block in message.elements("content")]
        if role != "user":
            return Item(node, "system", marker=_longest_marker(blocks))
        texts = [Text(string) for string in text_nodes(message.string("content"))]
        for block in blocks:
            texts += _texts(block)
        return Item(node, "user", texts, marker=_longest_marker(blocks))

    def declaration(self, tool: Tool) -> Json:
        return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}

    def late_forms(self, envelope: Envelope, betas: Collection[str]) -> Sequence[LateForm]:
        if not _is_at_least(envelope.model, FIRST_WITH_SYSTEM_MESSAGES):
            return ()
        return [form for form, prefix in LATE_BETAS.items() if any(beta.startswith(prefix) for beta in betas)]

    def late_declaration(self, tools: Sequence[Tool], form: LateForm) -> Json:
        if form is LateForm.INLINE:
            added = [{"type": "tool_definition", "definition": self.declaration(tool)} for tool in tools]
        else:
            added = [{"type": "tool_reference", "name": tool.name} for tool in tools]
        return {"role": "system", "content": [{"type": "tool_addition", "tool": tool} for tool in added]}

    def cache_lifetime(self, envelope: Envelope, items: Sequence[Item]) -> Lifetime:
        if "claude" not in envelope.model:
            return UNKNOWN_LIFETIME
        return _history_marker(envelope, items) or FIVE_MINUTES

    def keeps_thinking(self, envelope: Envelope) -> bool:
        for edit in envelope.fields.members("context_management").value("edits", []):
            if edit["type"].startswith("clear_thinking"):
                return edit.get("keep") in ("all", {"type": "all"})
        return _is_at_least(envelope.model, FIRST_TO_KEEP_THINKING)

    def thinking_text(self, item: Item) -> str:
        return "\n\n".join(block["thinking"] for block in item.node.value["content"] if block.get("thinking"))

    def is_beyond_plan(self, envelope: Envelope) -> bool:
        return envelope.fast or any(family in envelope.model for family in BEYOND_PLAN)

    def cache_hints(self, path: str, sent: Envelope, items: Sequence[Item], hints: CacheHints) -> list[Edit]:
        # In a thread the markers of earlier requests could add up to more than the four that are allowed.
        if sent.held or _history_marker(sent, items) or _opening_has_marker(sent):
            return []
        edits: list[Edit] = []
        if hints.opening:
            edits += _mark_last_tool(sent.fields.elements("tools"))
            edits += _mark(sent.fields.get("system"))
        if hints.history:
            # A read looks back only twenty blocks, so the end of the previous request is marked as well.
            messages = [message.members() for message in sent.history.elements()[-4:]]
            from_user = [message for message in messages if message.text("role") == "user"]
            for message in from_user[-2:]:
                edits += _mark(message.get("content"))
        return edits

    def refresh(self, sent: Envelope) -> list[Edit]:
        fields = sent.fields
        refused = (
            fields.members("thinking").text("type") == "enabled"
            or "format" in fields.members("output_config")
            or fields.members("tool_choice").text("type") in ("any", "tool")
        )
        if refused or sent.held or sent.side or sent.repeats or "max_tokens" not in fields or _has_server_work(sent):
            return []
        edits = [replace(fields["max_tokens"], b"0")]
        if "stream" in fields:
            edits.append(replace(fields["stream"], b"false"))
        return edits

    def lost_history_error(self) -> tuple[int, Json]:
        message = "The Headroom proxy asks for the whole history, in order to change it."
        error = {"type": "not_found_error", "message": message, "details": {"error_code": "thread_not_found"}}
        return 404, {"type": "error", "error": error}

    def allowance(self, headers: Mapping[str, str]) -> Allowance | None:
        if f"{LIMIT_HEADER}status" not in headers:
            return None
        used = {}
        for window in LIMIT_WINDOWS:
            with suppress(KeyError, ValueError):
                used[window] = float(headers[f"{LIMIT_HEADER}{window}-utilization"])
        extra_usage = (
            headers.get(f"{LIMIT_HEADER}overage-in-use") == "true"
            or headers.get(f"{LIMIT_HEADER}representative-claim") == "overage"
        )
        return Allowance(used, extra_usage, exhausted=headers[f"{LIMIT_HEADER}status"] == "rejected")

    def result(self, call: Call, text: str) -> Json:
        return {"type": "tool_result", "tool_use_id": call.id, "content": text}

    def result_items(self, results: list[Json]) -> list[Json]:
        return [{"role": "user", "content": results}]

    def result_list(self, item: Node) -> Node | None:
        return item.members().get("content")

    def reply(self) -> Reply:
        return _Reply()

    def joiner(self, own: Collection[str]) -> Joiner:
        return _Joiner(own)

    def continuation(self, sent: Envelope, reply: Reply, results: list[bytes]) -> bytes:
        if not sent.held:
            return super().continuation(sent, reply, results)
        # A response can be continued once, and a thread refuses to be told its system prompt and tools again.
        kept = {key: node.raw for key, node in sent.fields.items() if key not in ("system", "tools")}
        thread = dumps({"type": "continue", "previous_message_id": reply.id})
        return object_of(kept | {"thread": thread, "messages": array_of(results)})

    def restore(self, recorded: bytes, resent: Sequence[Item], *, with_thinking: bool) -> bytes:
        blocks = [block.members() for item in resent for block in item.node.members().elements("content")]
        marker = next((block.value("cache_control") for block in blocks if "cache_control" in block), None)
        if with_thinking and not marker:
            return recorded
        messages = loads(array_of([recorded]))
        if not with_thinking:
            for message in messages:
                message["content"] = [block for block in message["content"] if block["type"] not in THINKING]
        messages = [message for message in messages if message["content"]]
        if marker:
            messages[-1]["content"][-1]["cache_control"] = marker
        return dumps(messages)[1:-1]


def _is_billing_block(block: Node) -> bool:
    """Whether this is the first block of Claude Code's system prompt, which differs on every request."""
    return block.data.find(BILLING_BLOCK, block.start, block.start + 99) >= 0


def _is_at_least(model: str, first_versions: Mapping[str, tuple[int, int]]) -> bool:
    found = _MODEL.search(model)
    if not found or found[1] not in first_versions:
        return False
    return (int(found[2]), int(found[3] or 0)) >= first_versions[found[1]]


def _account(fields: Members) -> str:
    """Claude Code names its login's account, which outlasts the login's tokens."""
    found = _ACCOUNT.search(fields.members("metadata").text("user_id"))
    return found[1] if found else ""


def _has_server_work(sent: Envelope) -> bool:
    """Whether a request lets the server run tools, or compact its history."""
    fields = sent.fields
    context_edits = fields.members("context_management").value("edits", [])
    if fields.value("mcp_servers") or fields.value("container"):
        return True
    if any(edit["type"].startswith("compact") for edit in context_edits):
        return True
    tools = [*fields.value("tools", []), *_tools_defined_in(sent.history)]
    return not all((tool.get("type") or "custom").startswith(CLIENTS_TOOLS) for tool in tools)


def _tools_defined_in(history: Node) -> list[Json]:
    if not history.holds(b'"tool_definition"'):
        return []
    contents = [message["content"] for message in history.value if message["role"] == "system"]
    added = [block.get("tool", {}) for content in contents if isinstance(content, list) for block in content]
    return [tool["definition"] for tool in added if "definition" in tool]


def _assistant(node: Node, message: Members) -> Item:
    if message.string("content"):
        return Item(node, "assistant", said=message.text("content"))
    spans = message.elements("content")
    blocks = [span.value for span in spans]
    marked = [span.members() for span, block in zip(spans, blocks, strict=True) if "cache_control" in block]
    thinking = _thinking(spans, blocks)
    return Item(
        node,
        "assistant",
        calls=[_call(block) for block in blocks if block["type"] == "tool_use"],
        said="".join(block["text"] for block in blocks if block["type"] == "text"),
        signed=thinking is not None,
        thinking=thinking,
        proofs=[str(block["signature"]) for block in blocks if block.get("signature")][:1],
        compacts=any(block["type"] == "compaction" for block in blocks),
        marker=_longest_marker(marked),
    )


def _call(block: Json) -> Call:
    return Call(block.get("id") or "", block["name"], block.get("input"), is_by_program(block))


def _thinking(spans: Sequence[Node], blocks: Sequence[Json]) -> Thinking | None:
    positions = [position for position, block in enumerate(blocks) if block["type"] in THINKING]
    if not positions:
        return None
    first = blocks[positions[0]]
    key = digest(str(first.get("signature") or first.get("data")).encode())
    if len(positions) == len(blocks):
        return Thinking(key, ())
    return Thinking(key, remove(spans, positions))


def _texts(block: Members) -> list[Text]:
    kind = block.text("type")
    if kind == "text":
        return [Text(node) for node in text_nodes(block.string("text"))]
    if kind != "tool_result":
        return []
    call = Call(block.text("tool_use_id"), "", None)
    strings = text_nodes(block.get("content"), "text")
    if block.value("is_error") is True:
        return [Text(node, call, True, replace(block["is_error"], b"false")) for node in strings]
    return [Text(node, call) for node in strings]


def _longest_marker(blocks: Sequence[Members]) -> Lifetime | None:
    """The lifetime of the longest cache marker on these blocks, or on the parts of a result among them."""
    found = []
    for block in blocks:
        if marker := block.members("cache_control"):
            found.append(ONE_HOUR if marker.text("ttl") == "1h" else FIVE_MINUTES)
        if inner := _longest_marker([part.members() for part in block.elements("content")]):
            found.append(inner)
    return _longest(found)


def _history_marker(envelope: Envelope, items: Sequence[Item]) -> Lifetime | None:
    """The longest lifetime that a marker asks for any of the history: the request's own, or one in a message."""
    return _longest([_longest_marker([envelope.fields]), *(item.marker for item in items if item.marker)])


def _longest(lifetimes: Iterable[Lifetime | None]) -> Lifetime | None:
    return max(filter(None, lifetimes), key=lambda lifetime: lifetime.seconds, default=None)


def _opening_has_marker(envelope: Envelope) -> bool:
    blocks = [*envelope.fields.elements("tools"), *envelope.fields.elements("system")]
    return any("cache_control" in block.members() for block in blocks)


def _mark_last_tool(tools: Sequence[Node]) -> list[Edit]:
    """Put a cache marker on the last tool that is part of the prompt."""
    for tool in reversed(tools):
        if tool.is_object and not tool.members().value("defer_loading"):
            return [append(tool, CACHE_MARKER)]
    return []


def _mark(content: Node | None) -> list[Edit]:
    """Put a cache marker on the last block. To the provider, a string and one text block are the same."""
    if content is None:
        return []
    if content.is_string and content.value.strip():
        return [insert(content.start, b'[{"type":"text","text":'), insert(content.end, b",%s}]" % CACHE_MARKER)]
    return [append(block, CACHE_MARKER) for block in content.elements()[-1:] if block.is_object]


class _Reply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self.counts: Json = {}
        self._blocks: dict[int, Json] = {}
        self._deltas: defaultdict[int, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def take_event(self, event: Json) -> None:
        match event:
            case {"type": "message_start", "message": message}:
                self.take_document(message)
                self.complete = False
            case {"type": "content_block_start", "index": index, "content_block": block}:
                self._blocks[index] = block
            case {"type": "content_block_delta", "index": index, "delta": {"citation": citation}}:
                block = self._blocks[index]
                self._blocks[index] = block | {"citations": [*(block.get("citations") or ()), citation]}
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                for key, piece in delta.items():
                    if key != "type" and isinstance(piece, str):
                        self._deltas[index][key].append(piece)
            case {"type": "message_delta"}:
                usage = event.get("usage") or {}
                self.counts |= {key: count for key, count in usage.items() if count is not None}
                self.cut_off = _is_cut_off(event.get("delta") or {})
            case {"type": "message_stop"}:
                self.complete = True

    def take_document(self, document: Json) -> None:
        self.id = document.get("id", "")
        self.miss_reason = _miss_reason(document)
        self.counts = dict(document.get("usage") or {})
        self._blocks = dict(enumerate(document.get("content") or ()))
        self.complete = "content" in document
        self.cut_off = _is_cut_off(document)

    def items(self) -> list[Json]:
        blocks = [self._whole_block(index) for index in self._blocks]
        # The provider writes empty text blocks, but does not accept them.
        return [{"role": "assistant", "content": [block for block in blocks if block.get("text") != ""]}]

    def drop_calls(self, tools: Collection[str]) -> None:
        self._blocks = {index: block for index, block in self._blocks.items() if _tool_of(block) not in tools}

    def usage(self) -> Usage:
        return _usage(self.counts)

    def other_usage(self) -> list[tuple[str, Usage]]:
        iterations = [each for each in self.counts.get("iterations") or () if isinstance(each, dict)]
        return [(each.get("model") or "", _usage(each)) for each in iterations if each.get("type") in _BILLED_APART]

    def _whole_block(self, index: int) -> Json:
        block = dict(self._blocks[index])
        for key, pieces in self._deltas[index].items():
            if key == "partial_json":
                block["input"] = loads("".join(pieces)) or {}
            else:
                block[key] = (block.get(key) or "") + "".join(pieces)
        return block


_BILLED_APART = ("advisor_message", "compaction")
"""The kinds of iteration whose tokens are not in a response's own counts."""


def _miss_reason(message: Json) -> str:
    match message:
        case {"diagnostics": {"cache_miss_reason": {"type": str(reason)}}} if reason.isidentifier():
            return reason
    return ""


def _is_cut_off(message: Json) -> bool:
    return message.get("stop_reason") in ("max_tokens", "model_context_window_exceeded")


def _usage(counts: Json) -> Usage:
    written_long = count_in(counts, "cache_creation", "ephemeral_1h_input_tokens")
    return Usage(
        uncached=count_in(counts, "input_tokens"),
        read=count_in(counts, "cache_read_input_tokens"),
        written=count_in(counts, "cache_creation_input_tokens") - written_long,
        written_long=written_long,
        output=count_in(counts, "output_tokens"),
    )


class _Joiner(Joiner):
    ping = sse.encode({"type": "ping"})
    _last_delta: Json

    def show(self, event: Json) -> Json | None:
        if event.get("type") == "message_delta":
            self._last_delta = event
        if event.get("type") in ("message_start", "message_delta", "message_stop"):
            return None
        if "index" not in event:
            return event
        index = self.place(event["index"], _tool_of(event.get("content_block", {})))
        if index is None:
            return None
        return event | {"index": index}

    def ending(self, last: Reply) -> bytes:
        assert isinstance(last, _Reply)
        # These counts replace those of `message_start`, which describe only the first round.
        return sse.encode(self._last_delta | {"usage": last.counts}) + sse.encode({"type": "message_stop"})

    def document(self, documents: Sequence[Json]) -> Json:
        content = [block for each in documents for block in each["content"] if _tool_of(block) not in self.own]
        return documents[-1] | {"content": content}

    def error(self, message: str) -> Json:
        return {"type": "error", "error": {"type": "api_error", "message": message}}

    def error_event(self, error: Json) -> Json:
        return error | {"type": "error"}


def _tool_of(block: Json) -> str | None:
    """The tool that a block calls, if it is a call."""
    return block["name"] if block.get("type") == "tool_use" else None
