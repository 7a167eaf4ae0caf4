"""One request, read: its shape, its client and its history."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from headroom_core.read.client import Client
from headroom_core.read.history import History, Slot
from headroom_core.wire.shape import Envelope, Wire
from headroom_core.wire.spans import Node, Unreadable, document, mend_surrogates

MAX_BODY_BYTES = 48 << 20


@dataclass
class Request:
    wire: Wire
    route: str
    client: Client
    body: bytes
    envelope: Envelope
    history: History

    @property
    def is_side(self) -> bool:
        return self.envelope.side or self.client.side

    @property
    def opens(self) -> bool:
        """No assistant turn comes before it, here or on the server."""
        return self.history.live.number == 0

    @property
    def is_whole(self) -> bool:
        """It holds the history from its start."""
        return self.history.steps[0].number == 0

    @property
    def retrieval(self) -> Literal["in place", "hidden round"] | None:
        """How a call to one of our tools would be served, if it can be."""
        if self.client.tolerant:
            return "in place"
        return "hidden round" if self.client.policy.hidden_rounds and self.envelope.joinable else None

    @cached_property
    def tools(self) -> Node | None:
        """The array in which our tools would be declared."""
        if self.envelope.tools or not self.is_whole:
            return self.envelope.tools
        first = self.history.steps[0]
        return next((self.history.in_body(n, item.tools) for n, item in enumerate(first.rest) if item.tools), None)

    @cached_property
    def asked(self) -> Slot | None:
        """What the user last wrote. Clients put what they add themselves in tags."""
        own = (slot for slot in reversed(self.history.slots) if not slot.call)
        return next((slot for slot in own if not slot.content.lstrip().startswith("<")), None)

    def is_exact(self, slot: Slot) -> bool:
        """False if the slot held half a surrogate pair, which no store or retrieval could give back."""
        node = self.history.in_body(slot.item, slot.text.node)
        return node.data is self.body or self.body.startswith(node.raw, node.start)


def read_envelope(wire: Wire, route: str, body: bytes, skip: range = range(0)) -> Envelope:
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
        raise Unreadable("unknown form of history") from error
