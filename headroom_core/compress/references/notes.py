"""The wording of a back-reference, which has to be enough to rebuild its lines exactly, gutters included."""

from dataclasses import dataclass

from headroom_core.compress.context import Context, Seen
from headroom_core.compress.kinds.base import line_range
from headroom_core.compress.references.passages import NO_NUMBER, Passage

_SIGNS = {"+": "added ", "-": "removed ", " ": "context "}


@dataclass(frozen=True, slots=True)
class Place:
    seen: Seen | None
    """None for the result that is being shortened."""
    passage: Passage
    line: int

    @property
    def number(self) -> int:
        return self.passage.numbers[self.line]


def note(here: Place, length: int, target: Place, position: int, context: Context) -> str:
    """`position` counts the target's lines as they are shown, from 1. It is used where they show no numbers."""
    if here.number != NO_NUMBER:
        subject = line_range(here.number, here.number + length - 1)
    else:
        marks = set(here.passage.marks[here.line : here.line + length])
        subject = f"{length} {_SIGNS.get(marks.pop(), '') if len(marks) == 1 else ''}line{'s' * (length > 1)}"
    source = target.passage.part + name(target.seen, context)
    if target.number == here.number != NO_NUMBER:
        return f"[{subject} not repeated: same as in {source} above]"
    first = position if target.number == NO_NUMBER else target.number
    # The 10th line that `sed -n 200,300p` printed must not pass for line 10 of the file.
    counted = "output " if target.number == NO_NUMBER and not target.passage.part else ""
    return f"[{subject} not repeated: same as {counted}{line_range(first, first + length - 1)} of {source} above]"


def name(seen: Seen | None, context: Context) -> str:
    """The call, as a note names it. Its age is added only where another call would get the same name."""
    if seen is None:
        return "this view"
    label = seen.intent.label
    namesakes = [other for other in context.history if other.intent.label == label]
    if len(namesakes) < 2:
        return label
    age = context.turn - seen.turn
    when = f"{age} turn{'s' * (age != 1)} ago" if age else "this turn"
    parallel = [other for other in namesakes if other.turn == seen.turn]
    return f"{label} ({when}, result {parallel.index(seen) + 1} of that name)" if parallel[1:] else f"{label} ({when})"
