"""The codes that an outcome leaves in the store, and a user's words for each.

The values are part of the store's format, and never change. The words can.
"""

from enum import StrEnum


class Whole(StrEnum):
    """Why a result has no view."""

    TOO_SMALL = "too small"
    TOO_LARGE = "too large"
    EXCLUDED = "excluded"
    REPEATED_CALL = "repeated call"
    REREAD = "reread after failed edit"
    CHOSEN_RANGE = "chosen range"
    NOTHING_TO_SHORTEN = "nothing to shorten"
    TOO_LITTLE_GAIN = "token gate"
    FAULT = "compressor failed"
    RESTING = "breaker open"


class CompressorName(StrEnum):
    """What made a view."""

    COLOUR = "colour"
    DIFF = "diff"
    GATES = "gates"
    HTML = "html"
    JSON = "json"
    LABELS = "labels"
    LISTING = "listing"
    LOG = "log"
    LONG_LINES = "long lines"
    NUMBERED = "numbered"
    OUTLINE = "outline"
    REFERENCES = "references"
    SCREEN = "screen"
    SEARCH = "search"
    SNAPSHOT = "snapshot"
    WRAPPER = "wrapper"


WORDS: dict[str, str] = {
    Whole.TOO_SMALL: "too small",
    Whole.TOO_LARGE: "too large",
    Whole.EXCLUDED: "a rule in headroom_exclude covers it",
    Whole.REPEATED_CALL: "the agent repeated its call",
    Whole.REREAD: "reread after a failed edit",
    Whole.CHOSEN_RANGE: "the agent chose those lines",
    Whole.NOTHING_TO_SHORTEN: "nothing to shorten",
    Whole.TOO_LITTLE_GAIN: "too little to gain",
    Whole.FAULT: "a compressor failed",
    Whole.RESTING: "a compressor is resting after faults",
    CompressorName.COLOUR: "colour codes",
    CompressorName.DIFF: "diffs",
    CompressorName.GATES: "the gates",
    CompressorName.HTML: "web pages",
    CompressorName.JSON: "JSON",
    CompressorName.LABELS: "repeated labels",
    CompressorName.LISTING: "file listings",
    CompressorName.LOG: "logs",
    CompressorName.LONG_LINES: "long lines",
    CompressorName.NUMBERED: "padded line numbers",
    CompressorName.OUTLINE: "outlines of code",
    CompressorName.REFERENCES: "repeated text",
    CompressorName.SCREEN: "terminal screens",
    CompressorName.SEARCH: "search results",
    CompressorName.SNAPSHOT: "page snapshots",
    CompressorName.WRAPPER: "client bookkeeping",
}
