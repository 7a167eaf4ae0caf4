"""A request in a transcript as sizes, times and names, with no text. It is all that advice is worked out from."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from headroom_core.conversation.opening import Parts
from headroom_core.wire.reply import Usage
from headroom_core.wire.shape import FIVE_MINUTES, Lifetime
from headroom_mitm.recordings.recorded import Recorded

PROMPT_SOURCE = "prompt:"
"""Begins the name of a use that is a way to write a prompt, such as typing it."""


class Sketch(msgspec.Struct, gc=False):
    """A reader fills one in as the rows come. The fields that end in `_size` count characters."""

    id: str = ""
    at: float = 0.0
    client: str = ""
    version: str = ""
    session: str = ""
    subagent: str = ""
    login: bool | None = None
    """Whether a subscription paid for it, if the transcript of this agent can tell."""
    attended: bool = False
    """A person was there to write the next prompt."""
    model: str = ""
    fast: bool = False
    usage: Usage = Usage()
    lifetime: Lifetime = FIVE_MINUTES
    miss_reason: str = ""
    is_compaction: bool = False
    """It asks for a summary. Only Codex records such requests."""
    opening: Parts = {}
    """What the transcript shows of the opening. An agent's first request has it."""
    shows_tools: bool = False
    """The opening is the whole of the request, its tools included."""
    # What came between the request before it and this one.
    prompted: bool = False
    results: int = 0
    results_size: int = 0
    compacted: bool = False
    summary_size: int = 0
    away_summaries: int = 0
    # What the response held.
    said_size: int = 0
    """Its text and its calls, without its thinking."""
    uses: tuple[str, ...] = ()
    """The parts of the opening that the model or the user called on."""


class Transcribed(NamedTuple):
    """A request in a transcript. To put the whole of it together takes far longer than to sketch it."""

    sketch: Sketch
    recorded: Callable[[], Recorded]
