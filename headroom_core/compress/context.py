"""What the compressors are told about a result, and what they answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from headroom_core.compress.intent import Intent, intent_of
from headroom_core.compress.intent.shell import basename
from headroom_core.compress.references import passages
from headroom_core.compress.references.passages import Passage
from headroom_core.compress.wrappers import unwrap
from headroom_core.wire.call import Call

type Profile = Literal["lossless", "default", "aggressive"]


@dataclass(eq=False, frozen=True)
class Seen:
    """An earlier result, as the model sees it. One object serves every request, so what is derived is derived once."""

    key: str
    call: Call
    text: str
    """What went out: the view, or the original where there was no edit."""
    turn: int
    is_error: bool = False
    abridged: bool = False
    """Whether lines of the original are missing from `text`."""
    changed: bool = False
    """Whether `text` is a view, be it a lossless one."""

    def index(self) -> None:
        """Derives now what nearly every later result asks for."""
        _ = self.file_names, self.passages

    @cached_property
    def intent(self) -> Intent:
        return intent_of(self.call)

    @cached_property
    def file_names(self) -> frozenset[str]:
        """The files that the call read or edited, without their folders."""
        if not self.intent.reads and not self.intent.edits:
            return frozenset()
        return frozenset(map(basename, self.intent.files))

    @cached_property
    def output(self) -> str:
        """The text, unescaped if the client has escaped it."""
        wrapped = unwrap(self.text)
        if wrapped.outputs[0].escaped:
            return wrapped.text
        return self.text

    @cached_property
    def passages(self) -> tuple[Passage, ...]:
        """What a back-reference can point at: the output, and what the agent wrote in the call."""
        return (passages.of_text(unwrap(self.text).text), *passages.in_call(self.call))

    @cached_property
    def strings(self) -> tuple[Passage, ...]:
        """What a back-reference inside a JSON string can point at."""
        return passages.in_strings(self.output)


@dataclass(frozen=True)
class Context:
    """A result's place in its conversation."""

    call: Call | None
    """The call that it answers, or None for the user's own text."""
    is_error: bool = False
    turn: int = 0
    """The number of assistant turns before the result. Parallel results share one."""
    history: Sequence[Seen] = ()
    """Every earlier result, oldest first. A cleared or trimmed one counts, because its call is still there."""
    request: str = ""
    """What the user last wrote."""
    profile: Profile = "default"
    """The user's choice, or `lossless` wherever retrieval cannot work."""
    may_refer: bool = True
    """False when the server may clear earlier results, so that a back-reference could dangle."""


@dataclass(frozen=True)
class Outcome:
    """The decision about one result."""

    view: str | None
    """The text to send, marker included, or None to send the original."""
    reason: str = ""
    """Why there is no view: one of the codes in `Whole`."""
    compressors: tuple[str, ...] = ()
    """The compressors that made the view, or that the token gate turned down, or that raised."""
    lossy: bool = False
    """Whether the view ends in a marker, so that the original has to be kept."""
    abridged: bool = False
    """Whether lines of the original are missing from the view, be it behind a back-reference."""
    targets: tuple[str, ...] = ()
    """The keys of the earlier results that its back-references point at."""
    tokens_before: int = 0
    """The size of the original, counted only for a result that has a view."""
    tokens_after: int = 0
    shape: str = ""
    """A hash of the result's structure, with nothing of its content."""
