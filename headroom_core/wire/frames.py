"""OpenAI Responses over WebSocket: which frames are requests, and which request an event belongs to."""

from headroom_core.wire.reply import Json
from headroom_core.wire.responses import ENDINGS
from headroom_core.wire.spans import loads


def is_request(frame: bytes) -> bool:
    return b'"response.create"' in frame  # Inside a string its quotes would be escaped.


def lane_of_request(frame: bytes) -> str:
    """Requests in one lane are answered in order."""
    return lane_of(loads(frame) or {}) if b'"stream_id"' in frame else ""


def lane_of(event: Json) -> str:
    return str(event.get("stream_id") or "")


def starts(event: Json) -> bool:
    return event.get("type") == "response.created"


def final_status(event: Json, started: bool) -> int | None:
    """As an HTTP status, if the event ends a request. An error during a response may be about another frame."""
    if event.get("type") in (*ENDINGS, "response.failed"):
        return 200
    if event.get("type") == "error" and not started:
        return event["status"] if isinstance(event.get("status"), int) else 500
    return None
