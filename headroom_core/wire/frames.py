"""OpenAI Responses over WebSocket: which frames are requests, and which request an event belongs to."""

from headroom_core.wire.reply import Json
from headroom_core.wire.responses import ENDINGS
from headroom_core.wire.spans import dumps, loads


def is_request(frame: bytes) -> bool:
    """Whether a frame from the client asks for a response."""
    return b'"response.create"' in frame  # Inside a string its quotes would be escaped.


def lane_of_request(frame: bytes) -> str:
    """The lane of a request. Those in one lane are answered in order."""
    if b'"stream_id"' not in frame:
        return ""
    return lane_of(loads(frame) or {})


def lane_of(event: Json) -> str:
    return str(event.get("stream_id") or "")


def in_lane(event: bytes, lane: str) -> bytes:
    """An event of our own, addressed to a lane."""
    if not lane:
        return event
    return dumps(loads(event) | {"stream_id": lane})


def starts(event: Json) -> bool:
    """Whether an event is the first of a response."""
    return event.get("type") == "response.created"


def final_status(event: Json, started: bool) -> int | None:
    """The HTTP status that an event stands for, if it ends a request. An error in mid-response may be another's."""
    if event.get("type") in (*ENDINGS, "response.failed"):
        return 200
    if event.get("type") == "error" and not started:
        return event["status"] if isinstance(event.get("status"), int) else 500
    return None
