"""What a request hands down to those that follow it. Each branch of a conversation has its own.

It is stored as one flat object, so no two of its parts may have a field of the same name.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec

from headroom_core.conversation.ledger import Owed
from headroom_core.read.history import Origin
from headroom_core.usage.manifest import Share


class HintStanding(StrEnum):
    """What the provider made of our cache hints. Once it has accepted them, no later error is put down to them."""

    UNTRIED = ""
    ACCEPTED = "accepted"
    REFUSED = "refused"


class Milestone(NamedTuple):
    """The size of a history at one of its turns, as the provider counted it."""

    turn: int
    tokens: int


class Edited(msgspec.Struct, frozen=True, omit_defaults=True):
    """What of ours the provider has had, and so has to get again."""

    carried: Sequence[Share] = ()
    betas: Mapping[str, Sequence[str]] = {}
    """The sticky betas, by model."""
    declared: bool = False
    """Our tool, which waited for the first marker, has been declared."""
    moved: bool = False
    """That was at the start of the prompt, for a model that cannot take it later."""
    tools_refused: bool = False
    """The provider no longer takes our tools, so neither they nor markers go out."""
    hints: HintStanding = HintStanding.UNTRIED
    trim: str = ""
    """The key of the entry of the latest trim."""
    deep: Sequence[str] = ()
    """The keys of the slots that version 0.1 trimmed, until a new trim takes them over."""
    hidden: Sequence[str] = ()
    """The keys of the turns that had hidden rounds."""
    notes: Sequence[str] = ()


class Growth(msgspec.Struct, frozen=True, omit_defaults=True):
    """How the conversation has grown, by the provider's usage figures. Trims and refreshes are decided by it."""

    input_tokens: int = 0
    shared_tokens: int = 0
    """What the first request found cached: the opening that it has in common with other conversations."""
    thinking_tokens: int = 0
    """About how many tokens of the history are thinking."""
    milestones: Sequence[Milestone] = ()
    trimmed_turn: int = 0
    """The turn of the latest trim or compaction."""
    spent: float = 0.0
    """What it has cost so far, in input tokens."""
    pays_for_writes: bool = False
    """The usage has shown a cache write. Some back ends charge none, whatever the model's list price."""
    has_follow_ups: bool = False
    """A prompt has followed a finished turn before."""


class OnServer(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a request that holds only new items cannot say for itself."""

    origin: Origin = Origin()
    whole_turn: int = 0
    """The turn at which the client last sent the whole history."""
    seen: Sequence[str] = ()
    """The results that the server holds: see `SeenResults`."""
    pasted: Sequence[str] = ()
    """The keys of the user's own texts there that have edits."""
    upstream_id: str = ""
    """The provider's id for the response, if hidden rounds made it differ from the client's."""
    owed: Sequence[Owed] = ()


class Checkpoint(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where a request stood in its conversation, and what it left behind."""

    conversation: str = ""
    session: str = ""
    chain: str = ""
    turn: int = 0
    at: float = 0.0
    model: str = ""
    renewed_at: float = 0.0
    """When the store was last told that this branch is in use."""
    prints: Mapping[str, tuple[str, str]] = {}
    edited: Edited = Edited()
    growth: Growth = Growth()
    on_server: OnServer = OnServer()


_decode = msgspec.json.Decoder(Checkpoint).decode
_PARTS: dict[str, "msgspec.json.Decoder[Any]"] = {
    "edited": msgspec.json.Decoder(Edited),
    "growth": msgspec.json.Decoder(Growth),
    "on_server": msgspec.json.Decoder(OnServer),
}


def encoded(checkpoint: Checkpoint) -> bytes:
    fields = msgspec.to_builtins(checkpoint)
    for name in _PARTS:
        fields |= fields.pop(name, {})
    return msgspec.json.encode(fields)


def decoded(stored: bytes) -> Checkpoint:
    parts = {name: decoder.decode(stored) for name, decoder in _PARTS.items()}
    return msgspec.structs.replace(_decode(stored), **parts)
