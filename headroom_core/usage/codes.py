"""The codes that the engine stores, and a user's words for each.

The values are part of the store's format, and never change. The words can.
"""

from enum import StrEnum
from typing import Self

from headroom_core.compress import codes as of_compressors

_SPELT_OUT = {
    "model changed": "new model",
    "system prompt or tools changed": "new opening",
    "it should repay the lost cache": "repays",
    "the cache was lost anyway": "cold",
    "this is a rehearsal": "rehearsal",
    "the server may now clear what back-references point at": "clearing",
    "rejected by the provider": "rejected",
    "edits were billed as extra usage": "extra usage",
    "the retrieval tool": "tool",
    "the retrieval tool in mid-conversation": "late tool",
    "trims": "trim",
    "cache refreshes": "refresh",
    "new edits": "edits",
}
"""The phrases that versions 0.1 and 0.2 stored, each with the code that it stands for."""


class Code(StrEnum):
    """A stored value. It is also read from the phrase that an earlier version stored in its place."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return next((code for code in cls if code == _SPELT_OUT.get(str(value))), None)


class Reason(Code):
    """Why the engine left a slot whole, or could not answer a call. The compressors have reasons of their own."""

    TOO_SMALL = "too small"
    SENT_BEFORE = "sent before"
    PAUSED = "paused"
    HELD_OUT = "held out"
    STORE_DOWN = "store down"
    REJECTED = "rejected"
    EXTRA_USAGE = "extra usage"
    REPEATS = "repeats"
    TIME_BUDGET = "time budget"
    BY_PROGRAM = "read by a program"
    RETRIEVAL = "a retrieval"
    BROKEN_UNICODE = "broken Unicode"
    TARGET_GONE = "target gone"
    NO_NEW_NOTES = "no new notes"
    FAULT = "internal error"
    MISS = "miss"


class CacheState(Code):
    """What we expected of the provider's cache when a request arrived."""

    UNKNOWN = "unknown"
    """We have seen no earlier request of the conversation."""
    WARM = "warm"
    REFRESHED = "refreshed"
    """It would have expired but for our refreshes."""
    EXPIRED = "expired"
    NEW_MODEL = "new model"
    NEW_OPENING = "new opening"


class TrimCause(Code):
    """Why a history was trimmed."""

    REPAYS = "repays"
    COLD = "cold"
    REHEARSAL = "rehearsal"
    CLEARING = "clearing"


class Addition(Code):
    """A kind of thing that we add to the traffic, and that a provider may refuse."""

    TOOL = "tool"
    LATE_TOOL = "late tool"
    TRIM = "trim"
    REFRESH = "refresh"
    EDITS = "edits"
    HINTS = "hints"
    BETAS = "betas"
    RESEND = "resend"
    """The error with which we ask a client for its whole history."""


_WORDS: dict[str, str] = of_compressors.WORDS | {
    Reason.HELD_OUT: "held out by the trial",
    Reason.REJECTED: "rejected by the provider",
    Reason.EXTRA_USAGE: "edits were billed as extra usage",
    Reason.REPEATS: "the request has to match the one before",
    Reason.TARGET_GONE: "what it referred back to has gone",
    CacheState.NEW_MODEL: "model changed",
    CacheState.NEW_OPENING: "system prompt or tools changed",
    TrimCause.REPAYS: "it should repay the lost cache",
    TrimCause.COLD: "the cache had expired",
    TrimCause.REHEARSAL: "this is a rehearsal",
    TrimCause.CLEARING: "the server may now clear what back-references point at",
    Addition.TOOL: "the retrieval tool",
    Addition.LATE_TOOL: "the retrieval tool in mid-conversation",
    Addition.TRIM: "trims",
    Addition.REFRESH: "cache refreshes",
    Addition.EDITS: "new edits",
}


def worded(code: str) -> str:
    """A user's words for a stored code. Most codes can stand for themselves."""
    return _WORDS.get(_SPELT_OUT.get(code, code), code)
