"""One request and its response, as a recording has them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from headroom_core.hashing import fingerprint
from headroom_core.read.response import Response
from headroom_core.wire.reply import Json
from headroom_core.wire.spans import Unreadable, dumps

UNRECORDED_TOOLS = ({"name": "unrecorded"},)
NO_REQUEST = Unreadable("it is not in the transcript")


class BadRecording(Exception):
    """A file cannot be read, or not all of it. The message completes a sentence that begins with its name."""


@dataclass(frozen=True)
class Recorded:
    """A request that a provider answered."""

    id: str
    """Copies of the request, in a fork's or a subagent's transcript, have the same."""
    at: float
    """When it was sent."""
    path: str
    headers: Mapping[str, str]
    body: bytes | Unreadable
    document: bytes = b""
    events: Sequence[Json] = ()
    model: str = ""
    session: str = ""
    folder: str = ""
    login: bool | None = None
    """Whether a subscription paid for it, if the transcript of this agent can tell."""
    fast: bool = False
    modernised: bool = False
    """Its new results were larger than they are here, by waste that the client no longer sends."""

    def replay_to(self, response: Response) -> None:
        """Give the recorded response to a reader."""
        for event in self.events:
            response.take_event(event)
        if self.document:
            response.take_document(self.document)


def body_with(fields: Json, history_key: str, items: list[bytes]) -> bytes | Unreadable:
    """A request with this history, which is copied only once."""
    if not items:
        return NO_REQUEST
    head = dumps(fields | {"tools": UNRECORDED_TOOLS, history_key: []}).removesuffix(b"]}")
    pieces = [head + items[0], *items[1:]]
    pieces[-1] += b"]}"
    return b",".join(pieces)


def with_digest(item: Json, key: str) -> Json:
    """An item with a digest in the place of its sealed reasoning, which is large and only has to be told apart."""
    return item | {key: fingerprint(item[key])} if item.get(key) else item


def text_in(row: Json, key: str) -> str:
    """A row's field as text, which is empty if it has none."""
    return str(row.get(key) or "")


def size_of(content: str | list[Json] | None) -> int:
    """The characters of text in a result."""
    if isinstance(content, list):
        return sum(len(part.get("text", "")) for part in content)
    return len(content or "")


def time_of(row: Json) -> float:
    """When a row of a transcript was written, or 0 if it does not say."""
    if "timestamp" not in row:
        return 0.0
    return datetime.fromisoformat(row["timestamp"]).timestamp()
