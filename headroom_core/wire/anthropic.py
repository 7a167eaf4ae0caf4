"""Anthropic Messages: direct, on Vertex and on Bedrock, with token counts and message threads."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from urllib.parse import unquote

from headroom_core.wire import sse
from headroom_core.wire.call import Call
from headroom_core.wire.reply import Joiner, Json, Reply, Usage, count_in
from headroom_core.wire.shape import Envelope, Item, Text, Tool, Warmth, Wire, call_of, history_in, text_nodes, tools_in
from headroom_core.wire.spans import Members, Node, Unreadable, dumps, loads
from headroom_core.wire.splice import Edit, append, array_of, insert, object_of, replace

BILLING_BLOCK = b'"x-anthropic-billing-header:'
CACHE_MARKER = b'"cache_control":{"type":"ephemeral"}'
THINKING = ("thinking", "redacted_thinking")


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

    def envelope(self, path: str, root: Node) -> Envelope:
        fields, route = root.members(), self.paths.search(path)
        assert route
        if route["bedrock"] and "anthropic_version" not in fields:
            raise Unreadable("not an Anthropic model")
        counts = path.endswith("count_tokens") or route["vertex"] == "count-tokens"
        binary_stream = path.endswith("-stream")
        system = fields.elements("system") or text_nodes(fields.string("system"))
        held = bool(fields.members("thread"))
        context_edits = fields.members("context_management").elements("edits")
        return Envelope(
            root,
            fields,
            history_in(fields, self.history_key),
            model=fields.text("model") or unquote(route["vertex"] or route["bedrock"] or ""),
            system=[block for block in system if block.data.find(BILLING_BLOCK, block.start, block.start + 99) < 0],
            tools=tools_in(fields),
            parent=fields.members("thread").string("previous_message_id"),
            streams=binary_stream or fields.value("stream") is True,
            generates=not counts,
            side=counts or "compaction" in fields,
            held=held,
            resumable=held,
            may_call=fields.members("tool_choice").text("type") in ("", "auto"),
            joinable=not binary_stream,
            server_clears=not all(edit.holds(b'"clear_thinking') for edit in context_edits),
        )

    def item(self, node: Node) -> Item:
        message = node.members()
        if message.text("role") == "assistant":
            return _assistant(node, message.value("content", []))
        if message.text("role") != "user":
            return Item(node, "system")
        texts = [Text(string) for string in text_nodes(message.string("content"))]
        for block in message.elements("content"):
            texts += _texts(block.members())
        return Item(node, "user", texts)

    def declaration(self, tool: Tool) -> Json:
        return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}

    def result(self, call: Call, text: str) -> Json:
        return {"type": "tool_result", "tool_use_id": call.id, "content": text}

    def cache_lifetime(self, envelope: Envelope) -> tuple[int, bool]:
        return (3600, True) if re.search(rb'"ttl"\s*:\s*"1h"', envelope.root.data) else (300, False)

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

    def restore(self, recorded: bytes, resent: Sequence[Item]) -> bytes:
        signed = any(item.signed for item in resent)
        blocks = [block.members() for item in resent for block in item.node.members().elements("content")]
        marker = next((block.value("cache_control") for block in blocks if "cache_control" in block), None)
        if signed and not marker:
            return recorded
        messages = loads(array_of([recorded]))
        if not signed:  # Dropping all thinking is how a client recovers from a signature error.
            for message in messages:
                message["content"] = [block for block in message["content"] if block["type"] not in THINKING]
        messages = [message for message in messages if message["content"]]
        if marker:
            messages[-1]["content"][-1]["cache_control"] = marker
        return dumps(messages)[1:-1]

    def keep_warm(self, path: str, sent: Envelope, warmth: Warmth) -> list[Edit]:
        # In a thread the markers of earlier requests could add up to more than the four that are allowed.
        if sent.held or sent.root.holds(b'"cache_control"'):
            return []
        edits: list[Edit] = []
        if warmth.head:
            loaded = [tool for tool in sent.fields.elements("tools") if not tool.holds(b'"defer_loading"')]
            edits += [append(tool, CACHE_MARKER) for tool in loaded[-1:] if tool.is_object] + _mark(
                sent.fields.get("system")
            )
        if warmth.history:
            # A read looks back only twenty blocks, so the end of the previous request is marked as well.
            messages = [message.members() for message in sent.history.elements()[-4:]]
            for message in [message for message in messages if message.text("role") == "user"][-2:]:
                edits += _mark(message.get("content"))
        return edits


def _assistant(node: Node, content: str | list[Json]) -> Item:
    if isinstance(content, str):
        return Item(node, "assistant", said=content)
    kinds = {block["type"] for block in content}
    return Item(
        node,
        "assistant",
        calls=[call_of(block, "id", block.get("input")) for block in content if block["type"] == "tool_use"],
        said="".join(block["text"] for block in content if block["type"] == "text"),
        signed=not kinds.isdisjoint(THINKING),
        proofs=[str(block["signature"]) for block in content if block.get("signature")][:1],
        compacts="compaction" in kinds,
    )


def _texts(block: Members) -> list[Text]:
    if block.text("type") == "text":
        return [Text(node) for node in text_nodes(block.string("text"))]
    if block.text("type") != "tool_result":
        return []
    call, failed = Call(block.text("tool_use_id"), "", None), block.value("is_error") is True
    unflag = replace(block["is_error"], b"false") if failed else None
    return [Text(node, call, failed, unflag) for node in text_nodes(block.get("content"), "text")]


def _mark(content: Node | None) -> list[Edit]:
    """Put a cache marker on the last block. To the provider, a string and one text block are the same."""
    if content and content.is_string and content.value.strip():
        return [insert(content.start, b'[{"type":"text","text":'), insert(content.end, b",%s}]" % CACHE_MARKER)]
    return [append(block, CACHE_MARKER) for block in content.elements()[-1:] if block.is_object] if content else []


class _Reply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self.counts: Json = {}
        self._blocks: dict[int, Json] = {}
        self._deltas: defaultdict[tuple[int, str], list[str]] = defaultdict(list)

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
                        self._deltas[index, key].append(piece)
            case {"type": "message_delta", "usage": dict(usage)}:
                self.counts |= {key: count for key, count in usage.items() if count is not None}
            case {"type": "message_stop"}:
                self.complete = True

    def take_document(self, document: Json) -> None:
        self.id, self.counts = document.get("id", ""), dict(document.get("usage") or {})
        self._blocks = dict(enumerate(document.get("content") or ()))
        self.complete = "content" in document

    def items(self) -> list[Json]:
        blocks = {index: dict(block) for index, block in self._blocks.items()}
        for (index, key), pieces in self._deltas.items():
            if key == "partial_json":
                blocks[index]["input"] = loads("".join(pieces)) or {}
            else:
                blocks[index][key] = (blocks[index].get(key) or "") + "".join(pieces)
        # The provider writes empty text blocks, but does not accept them.
        return [{"role": "assistant", "content": [block for block in blocks.values() if block.get("text") != ""]}]

    def usage(self) -> Usage:
        long = count_in(self.counts, "cache_creation", "ephemeral_1h_input_tokens")
        return Usage(
            uncached=count_in(self.counts, "input_tokens"),
            read=count_in(self.counts, "cache_read_input_tokens"),
            written=count_in(self.counts, "cache_creation_input_tokens") - long,
            written_long=long,
            output=count_in(self.counts, "output_tokens"),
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
        return None if index is None else event | {"index": index}

    def ending(self, last: Reply) -> bytes:
        assert isinstance(last, _Reply)
        # These counts replace those of `message_start`, which describe only the first round.
        return sse.encode(self._last_delta | {"usage": last.counts}) + sse.encode({"type": "message_stop"})

    def document(self, documents: Sequence[Json]) -> Json:
        content = [block for each in documents for block in each["content"] if _tool_of(block) not in self.own]
        return documents[-1] | {"id": documents[0]["id"], "content": content}

    def error(self, message: str) -> Json:
        return {"type": "error", "error": {"type": "api_error", "message": message}}

    def error_event(self, error: Json) -> Json:
        return error | {"type": "error"}


def _tool_of(block: Json) -> str | None:
    return block["name"] if block.get("type") == "tool_use" else None
