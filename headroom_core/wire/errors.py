"""The providers' errors, and whether something of ours may have caused each.

An error is known by its code, or by the words that its message starts with. Gateways pass errors on from one API
shape to another, so every row is tried whatever the request's shape was.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from headroom_core.wire.spans import loads


class Blame(Enum):
    """What an error says about our part in it."""

    LOST_HISTORY = auto()
    """The server no longer holds the history. That is routine: the client resends it."""
    UNRELATED = auto()
    """The client's own request would have failed too."""
    SUSPECT = auto()
    """The provider objects to the request, perhaps to something that we added."""
    TOOL_REFUSED = auto()
    """The provider does not allow this client a tool of ours."""
    TOO_MANY_TOOLS = auto()
    """The request has no room for a tool of ours."""

    @property
    def is_refusal(self) -> bool:
        """Whether the provider may have refused something of ours."""
        return self not in (Blame.LOST_HISTORY, Blame.UNRELATED)


class KnownError(NamedTuple):
    """One row of the table. It has a code, the start of a message as a regex, or both."""

    provider: str
    blame: Blame
    code: str = ""
    message: str = ""


KNOWN_ERRORS = (
    KnownError("Anthropic", Blame.LOST_HISTORY, code="thread_not_found"),
    KnownError("Anthropic", Blame.LOST_HISTORY, code="thread_already_continued"),
    KnownError("Anthropic", Blame.LOST_HISTORY, code="thread_fingerprint_mismatch"),
    KnownError("Anthropic", Blame.LOST_HISTORY, code="thread_unsupported_request"),
    KnownError("Anthropic", Blame.UNRELATED, code="thread_continue_in_flight"),
    KnownError("Anthropic", Blame.UNRELATED, code="resumption_token_invalid"),
    KnownError("Anthropic", Blame.UNRELATED, code="resumption_token_required"),
    KnownError("Anthropic", Blame.UNRELATED, code="resumption_token_unusable"),
    KnownError("Anthropic", Blame.TOOL_REFUSED, message=r"Third-party apps now draw from your extra usage"),
    KnownError("Anthropic", Blame.UNRELATED, message=r"prompt is too long"),
    KnownError("Anthropic", Blame.UNRELATED, message=r"input length and `max_tokens` exceed context limit"),
    KnownError("Anthropic", Blame.UNRELATED, message=r"Your credit balance is too low"),
    KnownError("Anthropic", Blame.UNRELATED, message=r"You have reached your [\w ]*usage limit"),
    KnownError("Anthropic", Blame.UNRELATED, code="billing_error"),
    KnownError("Anthropic", Blame.UNRELATED, code="permission_error"),
    KnownError("Anthropic", Blame.UNRELATED, message=r"Request not allowed"),
    KnownError("OpenAI", Blame.LOST_HISTORY, code="previous_response_not_found"),
    KnownError("OpenAI", Blame.LOST_HISTORY, code="websocket_connection_limit_reached"),
    KnownError("OpenAI", Blame.TOO_MANY_TOOLS, message=r"Invalid 'tools': array too long"),
    KnownError("OpenAI", Blame.UNRELATED, code="context_length_exceeded"),
    KnownError("OpenAI", Blame.UNRELATED, message=r"This model's maximum context length is"),
    KnownError("OpenAI", Blame.UNRELATED, code="insufficient_quota"),
    KnownError("OpenAI", Blame.UNRELATED, code="unsupported_country_region_territory"),
    KnownError("Gemini", Blame.UNRELATED, message=r"The input token count .*exceeds the maximum"),
    KnownError("Gemini", Blame.UNRELATED, message=r"API key not valid"),
    KnownError("Gemini", Blame.UNRELATED, code="PERMISSION_DENIED"),
)
OBJECTIONS = (400, 403, 422)
"""The statuses with which a provider objects to what a request holds."""
UNANSWERED = (0, 504)
"""The statuses of a request that the provider may have worked on, although no answer came."""


def blame_for(status: int, body: bytes) -> Blame:
    """What an error response says about our part in it."""
    error = _error_in(body)
    codes = set(_codes(error))
    message = str(error.get("message", ""))
    for known in KNOWN_ERRORS:
        if (not known.code or known.code in codes) and re.match(known.message, message):
            return known.blame
    # An error that comes in a stream has no status of its own.
    if status in OBJECTIONS or (status == 200 and any(code.startswith("invalid_") for code in codes)):
        return Blame.SUSPECT
    return Blame.UNRELATED


def error_in_stream(event: dict[str, Any]) -> dict[str, Any] | None:
    """The error that an event of a stream reports, if any."""
    match event:
        case {"error": dict(error)} | {"type": "response.failed", "response": {"error": dict(error)}}:
            return error
        case {"type": "error" | "response.failed"}:
            return event
    return None


def _error_in(body: bytes) -> dict[str, Any]:
    """The object that describes the error. Gemini's streams put it in a list, and Bedrock wraps it in nothing."""
    match loads(body):
        case {"error": dict(error)} | [{"error": dict(error)}] | dict(error):
            return error
    return {}


def _codes(error: dict[str, Any]) -> Iterator[str]:
    for key in ("type", "code", "status", "error_code"):
        yield str(error.get(key))
    if isinstance(error.get("details"), dict):
        yield str(error["details"].get("error_code"))
