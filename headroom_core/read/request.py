"""One request, read: its shape, its client and its history."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from headroom_core.read.client import Client
from headroom_core.read.history import History, Slot
from headroom_core.wire.shape import Envelope, Wire
from headroom_core.wire.spans import Node, Unreadable, document, mend_surrogates

MAX_BODY_BYTES = 48 << 20


class Retrieval(Enum):
    """How a call to one of our tools is served."""

    IN_PLACE = auto()
    HIDDEN_ROUND = auto()


@dataclass(frozen=True)
class Request:
    """A request as the client sent it."""

    wire: Wire
    route: str
    client: Client
    betas: Sequence[str]
    body: bytes
    envelope: Envelope
    history: History

    @cached_property
    def is_side(self) -> bool:
        """Whether it is a chore, such as a summary or a token count, and no turn of the conversation."""
        asks_for_summary = any(item.asks_for_summary for item in self.history.items[-1:])
        return self.envelope.side or self.client.side or asks_for_summary

    @property
    def opens(self) -> bool:
        """Whether no assistant turn comes before it, here or on the server."""
        return self.history.live.number == 0

    @property
    def precedes_conversation(self) -> bool:
        """Whether it is a token count or a prewarm before the first real request. Such a one decides nothing."""
        return self.opens and not self.envelope.generates

    @property
    def is_whole(self) -> bool:
        """Whether it holds the history from its start."""
        return self.history.steps[0].number == 0

    @property
    def is_users_turn(self) -> bool:
        """Whether the model had finished its turn, with no call open."""
        live = self.history.live
        return not live.calls and not any(slot.call for slot in live.slots) and bool(live.rest)

    @property
    def retrieval(self) -> Retrieval | None:
        """How a call to one of our tools would be served, if it can be."""
        if self.client.program.tolerant:
            return Retrieval.IN_PLACE
        if self.client.policy.hidden_rounds and self.envelope.joinable:
            return Retrieval.HIDDEN_ROUND
        return None

    @cached_property
    def tools(self) -> Node | None:
        """The array of the client's tools at the start of the prompt."""
        if self.envelope.tools or not self.is_whole:
            return self.envelope.tools
        for index, item in enumerate(self.history.steps[0].rest):
            if item.tools:
                return self.history.in_body(index, item.tools)
        return None

    @cached_property
    def system(self) -> list[Node]:
        """The parts of the system prompt that are outside the history. A turn is sent without reading them."""
        return self.wire.system(self.envelope)

    @property
    def system_prompt(self) -> list[Node]:
        """The parts of the system prompt, wherever the shape keeps them."""
        leading = [item.node for item in self.history.steps[0].rest if item.role == "system"]
        return [*self.system, *leading]

    @cached_property
    def prompt(self) -> Slot | None:
        """What the user last wrote. Clients put what they add themselves in tags."""
        own = (slot for slot in reversed(self.history.slots) if not slot.call)
        return next((slot for slot in own if not slot.content.lstrip().startswith("<")), None)

    def is_exact(self, slot: Slot) -> bool:
        """False if the slot held half a surrogate pair, which no store or retrieval could give back."""
        node = self.history.in_body(slot.item, slot.text.node)
        return node.data is self.body or self.body.startswith(node.raw, node.start)


def read_envelope(wire: Wire, route: str, body: bytes, skip: range = range(0)) -> Envelope:
    """A body, all but its history. Raises `Unreadable`."""
    if len(body) > MAX_BODY_BYTES:
        raise Unreadable("body too large")
    with reading():
        try:
            return wire.envelope(route, document(body, skip))
        except ValueError:
            return wire.envelope(route, document(mend_surrogates(body)))


@contextmanager
def reading() -> Iterator[None]:
    """Give each way in which a body can be wrong its fixed phrase."""
    try:
        yield
    except RecursionError as error:
        raise Unreadable("JSON nested too deeply") from error
    except ValueError as error:
        raise Unreadable("not JSON") from error
    except (LookupError, TypeError, AttributeError) as error:
        raise Unreadable("unknown form of request") from error
