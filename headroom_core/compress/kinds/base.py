"""What a kind of content has to provide, and the one way to mark a gap."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from headroom_core.compress.context import Context
from headroom_core.compress.intent import Intent

type Span = tuple[int, int]
"""Character offsets of whole lines, without the last line break."""

GAP_START = "[view omits "


@dataclass(frozen=True)
class Run:
    """Consecutive lines of one result."""

    text: str
    first_line: int
    """Counted as retrieval counts."""
    intent: Intent
    context: Context

    @property
    def line_range(self) -> str:
        return line_range(self.first_line, self.first_line + self.text.count("\n"))


@dataclass(frozen=True)
class Kind:
    name: str
    find: Callable[[Run], Iterable[Span]]
    """The parts of a run that are of this kind, in order."""
    tidy: Callable[[Run], str] | None = None
    """A form that loses nothing."""
    abridge: Callable[[Run], str | None] | None = None
    """A form that leaves something out and says so, or None if there is nothing to leave out."""
    pins: Callable[[str], bool] | None = None
    """Whether a line has to stay in view even if the model has seen it before."""
    is_json: bool = False
    """Its forms have to parse, so a back-reference may replace a value but not a line."""


def gap(what: str) -> str:
    """The note that stands in for what a view leaves out."""
    return f"{GAP_START}{what}; original intact]"


def line_range(first: int, last: int) -> str:
    return f"line {first}" if first == last else f"lines {first}-{last}"


def with_gaps(lines: Sequence[str], hidden: Sequence[str | None], first_line: int) -> list[str]:
    """`lines`, with a note in place of each stretch of hidden ones that is clearly longer than its note.

    `hidden` has None for a line that stays, and otherwise says what the line is (which may be "").
    """
    view: list[str] = []
    start = 0
    for end, why in enumerate([*hidden, None]):
        if why is not None:
            continue
        if start < end:
            reasons = ", ".join(filter(None, dict.fromkeys(hidden[start:end])))
            note = gap(line_range(first_line + start, first_line + end - 1) + (reasons and f" ({reasons})"))
            stretch = lines[start:end]
            view += [note] if sum(map(len, stretch)) + len(stretch) > 1.5 * len(note) else stretch
        view += lines[end : end + 1]
        start = end + 1
    return view
