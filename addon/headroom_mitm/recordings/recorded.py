"""One request and its response, as a recording has them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from headroom_core.read.response import Response
from headroom_core.wire.reply import Json
from headroom_core.wire.spans import Unreadable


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
    resend: Callable[[], bytes | Unreadable] | None = None
    """Gives the body with the whole history, where `body` may have only the new items."""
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


def text_in(row: Json, key: str) -> str:
    """A row's field as text, which is empty if it has none."""
    return str(row.get(key) or "")


def size_of(content: str | list[Json] | None) -> int:
    """The characters of text in a result."""
    if isinstance(content, list):
        return sum(len(text_in(part, "text")) for part in content if isinstance(part, dict))
    return len(str(content or ""))


def time_of(row: Json) -> float:
    """When a row of a transcript was written, or 0 if it does not say."""
    if "timestamp" not in row:
        return 0.0
    return datetime.fromisoformat(row["timestamp"]).timestamp()
