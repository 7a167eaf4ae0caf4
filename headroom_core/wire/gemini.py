"""Gemini generateContent, plain or inside Code Assist's envelope. Keys may be in camelCase or in snake_case."""

import re
from collections.abc import Collection, Sequence

from headroom_core.wire import sse
from headroom_core.wire.call import Call
from headroom_core.wire.reply import Joiner, Json, Reply, Usage, count_in
from headroom_core.wire.shape import Envelope, Item, Text, Tool, Wire, history_in, tools_in
from headroom_core.wire.spans import Members, Node
from headroom_core.wire.splice import Edit

RESULT_KEYS = ("output", "result", "content", "error")


class Gemini(Wire):
    name = "gemini"
    history_key = "contents"
    paths = re.compile(r"(/models/(?P<model>[^/]+))?:(generateContent|streamGenerateContent|countTokens)(\?alt=sse)?$")
    names_calls = False

    def envelope(self, path: str, root: Node) -> Envelope:
        outer = _members(root)
        route = self.paths.search(path)
        assert route
        inner = outer.get("request") or outer.get("generateContentRequest")
        fields = _members(inner) if inner else outer
        counts = ":countTokens" in path
        streams = ":stream" in path
        declared = (tools_in(_members(tool), "functionDeclarations") for tool in fields.elements("tools"))
        calling = _members(_members(fields.get("toolConfig")).get("functionCallingConfig"))
        single = _members(fields.get("generationConfig")).value("candidateCount", 1) == 1
        return Envelope(
            root,
            fields,
            history_in(fields, self.history_key),
            model=route["model"] or outer.text("model"),
            tools=next(filter(None, declared), None),
            streams=streams,
            generates=not counts,
            side=counts,
            may_call=calling.text("mode").upper() in ("", "AUTO", "VALIDATED"),
            joinable=single and (not streams or path.endswith("alt=sse")),
        )

    def system(self, envelope: Envelope) -> list[Node]:
        return envelope.fields.members("systemInstruction").elements("parts")

    def item(self, node: Node) -> Item:
        content = node.members()
        parts = [_members(part) for part in content.elements("parts")]
        if content.text("role") != "model":
            return Item(node, "user", [text for part in parts for text in _texts(part)])
        calls = [part.value("functionCall") for part in parts]
        return Item(
            node,
            "assistant",
            calls=[Call(call.get("id") or "", call["name"], call.get("args") or {}) for call in calls if call],
            said="".join(part.text("text") for part in parts if not part.value("thought")),
            signed=any("thoughtSignature" in part for part in parts),
            proofs=[part.text("thoughtSignature") for part in parts if "thoughtSignature" in part][:1],
        )

    def declaration(self, tool: Tool) -> Json:
        return {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}

    def result(self, call: Call, text: str) -> Json:
        named = {"id": call.id} if call.id else {}
        return {"functionResponse": named | {"name": call.name, "response": {"output": text}}}

    def result_items(self, results: list[Json]) -> list[Json]:
        return [{"role": "user", "parts": results}]

    def result_list(self, item: Node) -> Node | None:
        return item.members().get("parts")

    def reply(self) -> Reply:
        return _Reply()

    def joiner(self, own: Collection[str]) -> Joiner:
        return _Joiner(own)


def _members(node: Node | None) -> Members:
    """The members of an object, with their keys in camelCase."""
    if node is None:
        return Members()
    found = node.members().items()
    return Members({re.sub("_(.)", lambda match: match[1].upper(), key): value for key, value in found})


def _texts(part: Members) -> list[Text]:
    if string := part.string("text"):
        return [Text(string)]
    result = part.members("functionResponse")
    call = Call(result.text("id"), result.text("name"), None)
    response = result.members("response")
    if len(response) == 1 and (error := response.string("error")):
        return [Text(error, call, True, Edit(result["response"].start, error.start, b'{"output":'))]
    return [Text(string, call, key == "error") for key in RESULT_KEYS if (string := response.string(key))]


def _unwrapped(event: Json) -> Json:
    response: Json = event.get("response", event)
    return response


def _candidate(event: Json) -> Json:
    return next(iter(_unwrapped(event).get("candidates") or ()), {})


def _parts(event: Json) -> list[Json]:
    return (_candidate(event).get("content") or {}).get("parts") or []


def _rebuilt(event: Json, parts: list[Json], *, final: bool) -> Json:
    candidate = {key: value for key, value in _candidate(event).items() if final or key != "finishReason"}
    # The provider's own last event often has just such an empty part; one with no part is taken as invalid.
    candidate["content"] = {"role": "model", "parts": parts or [{"text": ""}]}
    response = _unwrapped(event) | {"candidates": [candidate]}
    return event | {"response": response} if "response" in event else response


class _Reply(Reply):
    has_epilogue = True

    def __init__(self) -> None:
        super().__init__()
        self._parts: list[Json] = []
        self._counts: Json = {}

    def take_event(self, event: Json) -> None:
        self._parts += [part for part in _parts(event) if part != {"text": ""}]
        self._counts = _unwrapped(event).get("usageMetadata") or self._counts
        self.complete |= "finishReason" in _candidate(event)
        self.cut_off |= _candidate(event).get("finishReason") == "MAX_TOKENS"

    def take_document(self, document: Json) -> None:
        self.take_event(document)

    def items(self) -> list[Json]:
        return [{"role": "model", "parts": self._parts}]

    def drop_calls(self, tools: Collection[str]) -> None:
        kept = [part for part in self._parts if part.get("functionCall", {}).get("name") not in tools]
        self._parts = kept or [{"text": ""}]

    def usage(self) -> Usage:
        read = count_in(self._counts, "cachedContentTokenCount")
        output = count_in(self._counts, "candidatesTokenCount") + count_in(self._counts, "thoughtsTokenCount")
        return Usage(count_in(self._counts, "promptTokenCount") - read, read, output=output)


class _Joiner(Joiner):
    ping = b"\n"  # Google's SDK takes a comment line for the start of an error.

    def __init__(self, own: Collection[str]) -> None:
        super().__init__(own)
        self._signature: Json = {}
        self._last: Json = {}

    def show(self, event: Json) -> Json | None:
        if not _candidate(event):
            return event
        self._last = event
        parts = self._visible(event)
        return _rebuilt(event, parts, final=False) if parts else None

    def next_round(self) -> None:
        super().next_round()
        self._signature = {}

    def ending(self, last: Reply) -> bytes:
        return sse.encode(_rebuilt(self._last, [], final=True))

    def document(self, documents: Sequence[Json]) -> Json:
        return _rebuilt(documents[-1], [part for each in documents for part in self._visible(each)], final=True)

    def error(self, message: str) -> Json:
        return {"error": {"code": 502, "message": message, "status": "UNAVAILABLE"}}

    def _visible(self, event: Json) -> list[Json]:
        """Of parallel calls only the first is signed, so the client's first call inherits a withheld signature."""
        shown = []
        for part in _parts(event):
            if "functionCall" not in part:
                shown.append(part)
            elif part["functionCall"]["name"] in self.own:
                self.joining = True
                self._signature |= {key: part[key] for key in part.keys() & {"thoughtSignature"}}
            else:
                shown.append(self._signature | part)
                self._signature = {}
        return shown
