"""What an API shape has to say about its requests. No other package asks which provider it is dealing with."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar, Literal

import msgspec
import orjson

from headroom_core.wire.call import Call
from headroom_core.wire.reply import Allowance, Joiner, Json, Reply
from headroom_core.wire.spans import Members, Node, Unreadable
from headroom_core.wire.splice import Edit, append, splice


class Tool(msgspec.Struct, frozen=True):
    """A tool of our own."""

    name: str
    description: str
    parameters: dict[str, Any]


class LateForm(StrEnum):
    """A way to declare a tool in mid-conversation, which leaves the cached start of the prompt alone."""

    INLINE = "inline"
    """The history holds the whole definition."""
    BY_NAME = "by name"
    """The history names a tool that is defined, as a deferred one, among the request's tools."""


@dataclass(frozen=True)
class Lifetime:
    """How long the provider may keep an unused prompt in its cache."""

    seconds: int
    long: bool = False
    """The client chose the longer lifetime, whose writes cost more."""


FIVE_MINUTES = Lifetime(300)
ONE_HOUR = Lifetime(3600, long=True)
TWELVE_HOURS = Lifetime(12 * 3600, long=True)
UNKNOWN_LIFETIME = Lifetime(24 * 3600)
"""For a provider that states none. It is long, so that a warm cache is never taken for cold."""
LIFETIMES = (FIVE_MINUTES, ONE_HOUR, TWELVE_HOURS, UNKNOWN_LIFETIME)
"""Every length that a shape may give."""


@dataclass(frozen=True)
class CacheHints:
    """What is worth asking the provider to cache."""

    key: str
    opening: bool
    history: bool


class Text(msgspec.Struct, frozen=True):
    """An editable string: the user's own text, or one part of a tool result."""

    node: Node
    call: Call | None = None
    """As much of the call as the result itself names."""
    is_error: bool = False
    unflag: Edit | None = None
    """The edit that turns an error into an ordinary result."""


class Thinking(msgspec.Struct, frozen=True):
    """The thinking blocks of one item, where the API lets them be left out."""

    key: str
    """A digest that no other turn's thinking has."""
    removal: Sequence[Edit]
    """The edits that leave it out. There are none if the item holds nothing else, and has to go whole."""


class Item(msgspec.Struct, frozen=True):
    """One element of the history. Its spans count from its own first byte, so it can serve many requests."""

    node: Node
    role: Literal["system", "user", "assistant"]
    texts: Sequence[Text] = ()
    calls: Sequence[Call] = ()
    said: str = ""
    signed: bool = False
    """It holds thinking that the provider has signed or encrypted."""
    thinking: Thinking | None = None
    proofs: Sequence[str] = ()
    """Its signature or id, which no other response can have had."""
    answers: str = ""
    """The id of the call whose result it is, where each result is an item of its own."""
    compacts: bool = False
    """The model sees nothing that comes before it."""
    asks_for_summary: bool = False
    tools: Node | None = None
    """The array of tools that it declares."""
    marker: Lifetime | None = None
    """The lifetime of its longest cache marker."""


@dataclass(frozen=True)
class Envelope:
    """A request, its history unread."""

    root: Node
    fields: Members
    history: Node
    model: str
    tools: Node | None = None
    """The array in which our tools would be declared."""
    parent: Node | None = None
    """The id of the response that this request continues, if it holds only new items."""
    streams: bool = False
    generates: bool = True
    side: bool = False
    """It is a chore, such as a token count or a summary."""
    held: bool = False
    """The server holds the history."""
    resumable: bool = False
    """A later request may name this one's response as its parent."""
    may_call: bool = True
    """The model is free to call a tool of ours."""
    joinable: bool = True
    """The response comes in a form from which a call can be withheld."""
    joins_to_dead_end: bool = False
    """After a hidden round, the client would hold an id that it cannot continue without us."""
    server_clears: bool = False
    """The server may drop earlier results."""
    account: str = ""
    """The id of the login's account, if the body names it."""
    fast: bool = False
    """It asks for fast mode, which costs more."""
    repeats: bool = False
    """It holds a token that is good only if its prompt is that of the request before, with a part of the response."""


class Wire(ABC):
    """One API shape."""

    name: ClassVar[str]
    paths: ClassVar[re.Pattern[str]]
    history_key: ClassVar[str]
    beta_header: ClassVar[str] = ""
    fixes_betas: ClassVar[bool] = False
    """Requests that continue a response must carry the same betas as it did."""
    keeps_tools: ClassVar[bool] = False
    """Requests that continue a response have its top-level tools."""
    max_tools: ClassVar[int | None] = None
    needs_markers: ClassVar[bool] = False
    """The provider caches only what a marker tells it to."""
    names_calls: ClassVar[bool] = True
    """Call ids come from the provider, and not from the client."""
    binds_thinking: ClassVar[bool] = True
    """Signed thinking may be refused once the history before it has changed."""
    write_price: ClassVar[float] = 1.0
    """The price of a cache write, in input tokens, for a model that has no listed price."""
    counts_as_we_do: ClassVar[bool] = False
    """The provider's tokenizer is ours."""
    tokens_per_byte: ClassVar[float] = 0.27
    """About how the provider's tokenizer counts code and tool output."""

    @abstractmethod
    def envelope(self, path: str, root: Node) -> Envelope:
        """Read a request, all but its history."""

    def system(self, envelope: Envelope) -> list[Node]:
        """The parts of the system prompt that are outside the history."""
        return []

    @abstractmethod
    def item(self, node: Node) -> Item:
        """Read one element of a history."""

    @abstractmethod
    def declaration(self, tool: Tool) -> Json:
        """A tool, as an element of the request's tools."""

    @abstractmethod
    def result(self, call: Call, text: str) -> Json:
        """The result of a call, as a client would send it."""

    @abstractmethod
    def reply(self) -> Reply:
        """A reader for one response."""

    @abstractmethod
    def joiner(self, own: Collection[str]) -> Joiner:
        """A joiner for the responses to one request, which withholds calls to these tools."""

    def late_forms(self, envelope: Envelope, betas: Collection[str]) -> Sequence[LateForm]:
        """The ways in which this request could declare a tool in mid-conversation, the best first."""
        return ()

    def late_declaration(self, tools: Sequence[Tool], form: LateForm) -> Json:
        """The history item that declares these tools. Only a shape that has `late_forms` is asked."""
        raise NotImplementedError

    def deferred_declaration(self, tool: Tool) -> Json:
        """A tool that stays out of the prompt until the history names it."""
        return self.declaration(tool) | {"defer_loading": True}

    def cache_lifetime(self, envelope: Envelope, items: Sequence[Item]) -> Lifetime:
        """How long this request's history stays cached."""
        return UNKNOWN_LIFETIME

    def keeps_thinking(self, envelope: Envelope) -> bool:
        """Whether the thinking of finished turns stays in the prompt, and so is paid for."""
        return True

    def thinking_text(self, item: Item) -> str:
        """What can be read of an item's `Thinking`."""
        return ""

    def is_beyond_plan(self, envelope: Envelope) -> bool:
        """Whether a login may be billed extra for this request even while its plan has room."""
        return envelope.fast

    def cache_hints(self, path: str, sent: Envelope, items: Sequence[Item], hints: CacheHints) -> list[Edit]:
        """Edits that ask the provider to cache, unless the client has made its own choice."""
        return []

    def refresh(self, sent: Envelope) -> list[Edit]:
        """The edits that make a request read its cache and generate nothing. There are none if it cannot."""
        return []

    def lost_history_error(self) -> tuple[int, Json]:
        """The status and body with which the server says that it has lost a history, if it holds any."""
        raise NotImplementedError

    def allowance(self, headers: Mapping[str, str]) -> Allowance | None:
        """What a response's headers say of a subscription's limits."""
        return None

    def result_items(self, results: list[Json]) -> list[Json]:
        """The history items that carry these results."""
        return results

    def result_list(self, item: Node) -> Node | None:
        """The array in which an item holds results; None where each result is an item of its own."""
        return None

    def continuation(self, sent: Envelope, reply: Reply, results: list[bytes]) -> bytes:
        """The request that answers a reply's calls."""
        return splice(sent.root.data, [append(sent.history, *reply.history(), *results)])

    def restore(self, recorded: bytes, resent: Sequence[Item], *, with_thinking: bool) -> bytes:
        """The recorded items of a turn with hidden rounds, fitted to what has since been done to that turn."""
        return recorded


def history_in(fields: Members, key: str) -> Node:
    """The array that holds the history. A body without one is unreadable."""
    if key not in fields or not fields[key].is_array:
        raise Unreadable("no history in the body")
    return fields[key]


def tools_in(fields: Members, key: str = "tools") -> Node | None:
    """The array of tools, unless it is absent or empty."""
    tools = fields.get(key)
    if tools and tools.is_array and tools.holds(b"{"):
        return tools
    return None


def text_nodes(content: Node | None, *kinds: str) -> list[Node]:
    """The strings of content that is one string, or a list of parts of which those of these kinds are text."""
    if content is None:
        return []
    if content.is_string:
        return [content]
    parts = (part.members() for part in content.elements())
    return [node for part in parts if part.text("type") in kinds and (node := part.string("text"))]


def parse_arguments(text: str) -> Any:
    """A call's arguments as JSON, or as they stand if the model wrote something else."""
    try:
        return orjson.loads(text)
    except ValueError:
        return text


def is_by_program(call: Json) -> bool:
    """Whether a call says that it was made by code which runs at the provider."""
    caller = call.get("caller") or {}
    return bool(caller.get("type", "direct") != "direct")
