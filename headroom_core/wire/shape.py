"""What an API shape has to say about its requests. No other package asks which provider it is dealing with."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import msgspec
import orjson

from headroom_core.wire.call import Call
from headroom_core.wire.reply import Joiner, Json, Reply
from headroom_core.wire.spans import Members, Node, Unreadable
from headroom_core.wire.splice import Edit, append, splice


class Tool(msgspec.Struct, frozen=True):
    """A tool of our own."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(slots=True)
class Text:
    """An editable string: the user's own text, or one part of a tool result."""

    node: Node
    call: Call | None = None
    """As much of the call as the result itself names."""
    is_error: bool = False
    unflag: Edit | None = None
    """The edit that turns an error into an ordinary result."""


@dataclass(slots=True)
class Item:
    """One element of the history. Its spans count from its own first byte, so it can serve many requests."""

    node: Node
    role: Literal["system", "user", "assistant"]
    texts: list[Text] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    said: str = ""
    signed: bool = False
    """It holds thinking that the provider has signed or encrypted."""
    proofs: Sequence[str] = ()
    """Its signature or id, which no other response can have had."""
    compacts: bool = False
    """The model sees nothing that comes before it."""
    tools: Node | None = None
    """The array of tools that it declares."""
    tokens: int | None = None
    """Counted only when deep edits need it."""


@dataclass(slots=True)
class Envelope:
    """A request, its history unread."""

    root: Node
    fields: Members
    history: Node
    model: str
    system: Sequence[Node] = ()
    tools: Node | None = None
    """The array in which our tools would be declared."""
    parent: Node | None = None
    """The id of the response that this request continues, if it holds only new items."""
    streams: bool = False
    generates: bool = True
    side: bool = False
    held: bool = False
    """The server holds the history."""
    resumable: bool = False
    """A later request may name this one's response as its parent."""
    may_call: bool = True
    """The model is free to call a tool of ours."""
    joinable: bool = True
    """The response comes in a form from which a call can be withheld."""
    server_clears: bool = False
    """The server may drop earlier results."""


@dataclass(frozen=True)
class Warmth:
    """What is worth asking the provider to cache."""

    key: str
    head: bool
    history: bool


class Wire(ABC):
    name: ClassVar[str]
    paths: ClassVar[re.Pattern[str]]
    history_key: ClassVar[str]
    beta_header: ClassVar[str] = ""
    fixes_betas: ClassVar[bool] = False
    """Requests that continue a response must carry the same betas as it did."""
    write_price: ClassVar[float] = 1.0
    """Of a cache write, in input tokens, for a model that has no listed price."""
    keeps_tools: ClassVar[bool] = False
    """Requests that continue a response have its top-level tools."""
    needs_markers: ClassVar[bool] = False
    """The provider caches only what a marker tells it to."""
    names_calls: ClassVar[bool] = True
    """Call ids come from the provider, and not from the client."""

    @abstractmethod
    def envelope(self, path: str, root: Node) -> Envelope: ...

    @abstractmethod
    def item(self, node: Node) -> Item: ...

    @abstractmethod
    def declaration(self, tool: Tool) -> Json: ...

    @abstractmethod
    def result(self, call: Call, text: str) -> Json: ...

    @abstractmethod
    def reply(self) -> Reply: ...

    @abstractmethod
    def joiner(self, own: Collection[str]) -> Joiner: ...

    def cache_lifetime(self, envelope: Envelope) -> tuple[int, bool]:
        """For how many idle seconds the provider may keep this request cached, and whether that is the dearer tier."""
        return 3600, False

    def result_items(self, results: list[Json]) -> list[Json]:
        """The history items that carry these results."""
        return results

    def result_list(self, item: Node) -> Node | None:
        """The array in which an item holds results; None where each result is an item of its own."""
        return None

    def continuation(self, sent: Envelope, reply: Reply, results: list[bytes]) -> bytes:
        """The request that answers a reply's calls."""
        return splice(sent.root.data, [append(sent.history, *reply.history(), *results)])

    def restore(self, recorded: bytes, resent: Sequence[Item]) -> bytes:
        """The recorded items of a turn with hidden rounds, fitted to what the client has since done to that turn."""
        return recorded

    def keep_warm(self, path: str, sent: Envelope, warmth: Warmth) -> list[Edit]:
        """Edits that ask the provider to cache, unless the client has made its own choice."""
        return []


def history_in(fields: Members, key: str) -> Node:
    if key not in fields or not fields[key].is_array:
        raise Unreadable("no history in the body")
    return fields[key]


def tools_in(fields: Members, key: str = "tools") -> Node | None:
    return fields[key] if key in fields and fields[key].is_array and fields[key].holds(b"{") else None


def text_nodes(content: Node | None, *kinds: str) -> list[Node]:
    """The strings of content that is one string, or a list of parts of which those of these kinds are text."""
    if content is None or content.is_string:
        return [content] if content else []
    parts = (part.members() for part in content.elements())
    return [node for part in parts if part.text("type") in kinds and (node := part.string("text"))]


def parse_arguments(text: str) -> Any:
    try:
        return orjson.loads(text)
    except ValueError:
        return text


def call_of(block: Json, id_key: str, arguments: Any) -> Call:
    by_program = (block.get("caller") or {}).get("type", "direct") != "direct"
    return Call(
        block.get(id_key) or "", block.get("name") or block["type"].removesuffix("_call"), arguments, by_program
    )
