"""What a kind of content has to provide, and the one way to mark a gap."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.context import Context
from headroom_core.compress.intent import Intent

type Span = tuple[int, int]
"""The character offsets of whole lines, without the last line break."""

GAP_START = "[view omits "
HIDES_FAILURES = "including failures"
_MIN_GAP_RATIO = 3
"""How much longer than its note a stretch of lines has to be."""


@dataclass(frozen=True)
class TextRun:
    """Consecutive lines of one result."""

    text: str
    first_line: int
    """The number of its first line, as retrieval counts."""
    intent: Intent
    context: Context
    within: str = ""
    """For the lines of a JSON string, which count from 1: the lines of the result that hold the string."""
    indexes: Sequence[int] = ()
    """For an excerpt, in which a note stands for many lines: where each line starts in the whole, and the last ends."""

    @property
    def whole(self) -> str:
        """The name of all its lines in a gap note."""
        return self.place(0, self.text.count("\n"))

    def place(self, first: int, last: int) -> str:
        """Returns the name of some of its lines, counted from 0, in a gap note."""
        if self.indexes:
            first = self.indexes[first]
            last = self.indexes[last + 1] - 1
        lines = line_range(self.first_line + first, self.first_line + last)
        if self.within:
            return f"{lines} of this string in {self.within}"
        return lines

    def split(self, spans: Sequence[Span]) -> Iterator[tuple["TextRun", bool]]:
        """Yields the run in pieces, each with whether it is one of the spans."""
        if not spans:
            yield self, False
            return
        pieces = []
        done = 0
        for start, end in spans:
            if start > done:
                pieces.append((self.text[done : start - 1], False))
            pieces.append((self.text[start:end], True))
            done = end + 1
        if done <= len(self.text):
            pieces.append((self.text[done:], False))
        first_line = self.first_line
        for text, is_span in pieces:
            yield replace(self, text=text, first_line=first_line), is_span
            first_line += text.count("\n") + 1


@dataclass(frozen=True)
class Kind:
    """A kind of content. Each of its functions has to take linear time on any input."""

    name: CompressorName
    find: Callable[[TextRun], Iterable[Span]]
    """Returns the parts of a run that are of this kind, in order."""
    tidy: Callable[[TextRun], str] | None = None
    """Returns a form that loses nothing."""
    abridge: Callable[[TextRun], str | None] | None = None
    """Returns a form that leaves something out and so needs the marker, or None if there is nothing to leave out."""
    pins: Callable[[str], bool] = lambda line: False
    """Returns whether a line has to stay in view even if the model has seen it before."""
    is_json: bool = False
    """Whether its forms have to parse, so that a back-reference may replace a value but not a line."""


def gap(what: str) -> str:
    """Returns the note that stands in for what a view leaves out."""
    return f"{GAP_START}{what}; original intact]"


def line_range(first: int, last: int) -> str:
    if first == last:
        return f"line {first}"
    return f"lines {first}-{last}"


def with_gaps(lines: Sequence[str], hidden: Sequence[str | None], run: TextRun) -> list[str]:
    """Returns the lines, with a note in place of each stretch of hidden ones that is clearly longer than its note.

    `hidden` has None for a line that stays, and otherwise says what the line is, which may be "".
    """
    view: list[str] = []
    start = 0
    for end, why in enumerate([*hidden, None]):
        if why is not None:
            continue
        if start < end:
            view += _folded(lines[start:end], hidden[start:end], run.place(start, end - 1))
        view += lines[end : end + 1]
        start = end + 1
    return view


def _folded(stretch: Sequence[str], hidden: Sequence[str | None], place: str) -> Sequence[str]:
    reasons = ", ".join(filter(None, dict.fromkeys(hidden)))
    note = gap(f"{place} ({reasons})" if reasons else place)
    if sum(map(len, stretch)) + len(stretch) > _MIN_GAP_RATIO * len(note):
        return [note]
    return stretch
