"""One request and its response, as a recording has them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from headroom_core.read.response import Response
from headroom_core.wire.reply import Json
from headroom_core.wire.spans import Unreadable


class BadRecording(Exception):
    """The message completes a sentence that begins with the file's name."""


@dataclass
class Recorded:
    id: str
    at: float
    path: str
    headers: Mapping[str, str]
    body: bytes | Unreadable
    document: bytes = b""
    events: Sequence[Json] = ()

    def replay_to(self, response: Response) -> None:
        for event in self.events:
            response.take_event(event)
        if self.document:
            response.take_document(self.document)
