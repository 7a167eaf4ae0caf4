"""Back-references: a run of lines that the model can already see becomes a note that says where.

A note has to be enough to rebuild the lines exactly, gutters included. Models find text far more reliably than they
count lines, so the run's first line stays as an anchor, and its last one too where the target shows no numbers.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import compress, count

from headroom_core.compress.context import Context, Seen
from headroom_core.compress.kind import line_range
from headroom_core.compress.passages import NO_NUMBER, Passage

_MIN_GAIN = 80
"""Characters that a note has to save. Every note makes the reader look elsewhere."""
_MIN_GAIN_WITHIN = 200
"""Short repeats within one result are idioms of the code, which read badly as notes."""
_CANDIDATES = 6
"""Places tried for one run, newest first. The limit keeps repetitive text linear."""
_SIGNS = {"+": "added ", "-": "removed ", " ": "context "}


@dataclass(frozen=True, slots=True)
class _Place:
    seen: Seen | None
    """None for the result itself."""
    passage: Passage
    line: int


def refer(text: str, context: Context, is_pinned: Callable[[int, str], bool]) -> tuple[str, list[str]]:
    """`text` with its repeats replaced, and the keys of the results pointed at. Lines count from 0."""
    new, lines = Passage(text), text.split("\n")
    earlier = _earlier_places(new, context)
    windows = new.windows
    pinned = cache(lambda number: is_pinned(number, lines[number]))
    first_here = dict(zip(reversed(windows), range(len(windows) - 1, -1, -1), strict=True))
    shown = bytearray(b"\1") * len(lines)
    view: list[str] = []
    targets: list[str] = []
    copied = tried = 0
    for start, window in enumerate(windows):
        if start < tried or (first_here[window] == start and window not in earlier) or not window:
            continue
        places = earlier.get(window, [])
        if first_here[window] < start:
            places = [*places, _Place(None, new, first_here[window])]
        length, place = max(((_match(new, start, p, pinned, shown), p) for p in places), key=lambda pair: pair[0])
        begin, end = _between_anchors(lines, start, start + length, place)
        if begin >= end:
            continue
        target = _Place(place.seen, place.passage, place.line + begin - start)
        note = _note(new, begin, end - begin, target, context)
        if sum(map(len, lines[begin:end])) - len(note) >= (_MIN_GAIN if place.seen else _MIN_GAIN_WITHIN):
            view += [*lines[copied:begin], note]
            shown[begin:end] = bytes(end - begin)
            targets += [place.seen.key] if place.seen else []
            copied = tried = end
        else:
            tried = start + length // 2
    return "\n".join(view + lines[copied:]), targets


def name(seen: Seen, context: Context) -> str:
    """The call, as a note names it. Its age is added only where another call would get the same name."""
    label = seen.intent.label
    if not any(other.intent.label == label for other in context.history if other is not seen):
        return label
    age = context.turn - seen.turn
    return f"{label} ({age} turn{'s' * (age != 1)} ago)" if age else f"{label} (this turn)"


def _earlier_places(new: Passage, context: Context) -> dict[int, list[_Place]]:
    wanted = set(new.windows) - {0}
    places: dict[int, list[_Place]] = {}
    for seen, passage in _passages(context):
        if wanted.isdisjoint(passage.windows):
            continue
        for line in compress(count(), map(wanted.__contains__, passage.windows)):
            known = places.setdefault(passage.windows[line], [])
            known.append(_Place(seen, passage, line))
            if len(known) == _CANDIDATES:
                wanted.discard(passage.windows[line])
    return places


def _passages(context: Context) -> Iterator[tuple[Seen, Passage]]:
    for seen in reversed(context.history if context.may_refer else ()):
        for passage in seen.passages:
            yield seen, passage


def _match(new: Passage, start: int, place: _Place, pinned: Callable[[int], bool], shown: bytearray) -> int:
    """How many lines from `start` one note could describe.

    Either their gutters are the target's own, or they follow a rule that the note states: numbers that count up, or
    one sign. A search hit is never covered by a rule, because its text is the answer to the search.
    """
    old, at = place.passage, place.line
    limit = min(len(new.lines) - start, (start if old is new else len(old.lines)) - at)
    mark, number, old_number = new.marks[start], new.numbers[start], old.numbers[at]
    step, old_step = number != NO_NUMBER, old_number != NO_NUMBER
    verbatim, by_rule = not step, mark != ":"
    for n in range(limit):
        here, there = start + n, at + n
        if new.lines[here] != old.lines[there] or pinned(here) or (old is new and not shown[there]):
            return n
        if new.numbers[here] != number + n * step or old.numbers[there] != old_number + n * old_step:
            return n
        verbatim = verbatim and new.marks[here] == old.marks[there]
        by_rule = by_rule and new.marks[here] == mark
        if not (verbatim or by_rule):
            return n
    return limit


def _between_anchors(lines: list[str], start: int, end: int, place: _Place) -> tuple[int, int]:
    if end - start == 1:
        return start, end  # One long line; the call and the line's position have to do.
    if place.passage.numbers[place.line] == NO_NUMBER:
        end -= 1
        while end > start and len(lines[end].strip()) < 2:
            end -= 1
    return start + 1, end


def _note(new: Passage, start: int, length: int, target: _Place, context: Context) -> str:
    number, old_number = new.numbers[start], target.passage.numbers[target.line]
    if number != NO_NUMBER:
        subject = line_range(number, number + length - 1)
    else:
        marks = set(new.marks[start : start + length])
        subject = f"{length} {_SIGNS.get(marks.pop(), '') if len(marks) == 1 else ''}line{'s' * (length > 1)}"
    source = name(target.seen, context) if target.seen else "this result"
    if target.passage.field:
        source = f"your {target.passage.field} in {source}"
    if old_number == number != NO_NUMBER:
        return f"[{subject} not repeated: same as in {source} above]"
    first = target.line + 1 if old_number == NO_NUMBER else old_number
    return f"[{subject} not repeated: same as {line_range(first, first + length - 1)} of {source} above]"
