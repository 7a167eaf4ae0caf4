"""What the compressors are told about a result, and what they answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from headroom_core.compress.intent import Intent, intent_of
from headroom_core.compress.references.passages import Passage, passage_of, passages_in, strings_in
from headroom_core.compress.wrappers import unwrap
from headroom_core.wire.call import Call

type Profile = Literal["lossless", "default", "aggressive"]


@dataclass(eq=False, frozen=True)
class Seen:
    """An earlier result, as the model sees it. One object serves every request of its conversation."""

    key: str
    call: Call
    text: str
    """What went out: the view, or the original where there was no edit."""
    turn: int
    is_error: bool = False
    abridged: bool = False
    """Lines of the original are missing from `text`."""
    changed: bool = False
    """`text` is a view, be it a lossless one."""

    @cached_property
    def intent(self) -> Intent:
        return intent_of(self.call)

    @cached_property
    def passages(self) -> tuple[Passage, ...]:
        """What a back-reference can point at: the result, and what the agent wrote in the call."""
        return (passage_of(unwrap(self.text).output), *passages_in(self.call))

    @cached_property
    def strings(self) -> tuple[Passage, ...]:
        """What a back-reference inside a JSON string can point at."""
        return tuple(strings_in(unwrap(self.text).output))


@dataclass(frozen=True)
class Context:
    call: Call | None
    """None for the user's own text."""
    is_error: bool = False
    turn: int = 0
    """How many assistant turns precede the result. Parallel results share a number."""
    history: Sequence[Seen] = ()
    """Oldest first."""
    request: str = ""
    """What the user last wrote."""
    profile: Profile = "default"
    """`lossless` wherever retrieval cannot work."""
    may_refer: bool = True
    """False when the server may clear earlier results, so that a back-reference could dangle."""

    @property
    def targets(self) -> Iterator[Seen]:
        """The results that a back-reference may point at, newest first."""
        return reversed(self.history if self.may_refer else ())


@dataclass(frozen=True)
class Outcome:
    view: str | None
    """The text to send, marker included; None to send the original."""
    reason: str = ""
    """Why there is no view: a short fixed phrase, never text from the result."""
    compressors: tuple[str, ...] = ()
    """Those that made the view, or that were turned down by the token gate, or that raised."""
    lossy: bool = False
    """The view ends in a marker, so the original has to be kept."""
    abridged: bool = False
    targets: tuple[str, ...] = ()
    """Keys of the earlier results that its back-references point at."""
    tokens_before: int = 0
    """Counted only for a result that has a view."""
    tokens_after: int = 0
    shape: str = ""
    """A hash of the result's structure, with nothing of its content."""
