"""Back-references: a run of lines that the model can already see becomes a note that says where.

Models find text far more reliably than they count lines, so the run's first line stays as an anchor, and its last one
too where the target shows no numbers.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import compress, count
from typing import NamedTuple

from headroom_core.compress.context import Context, Seen
from headroom_core.compress.references.notes import Place, note
from headroom_core.compress.references.passages import NO_NUMBER, Passage, passage_of

_MIN_GAIN = 80
"""Characters that a note has to save. Every note makes the reader look elsewhere."""
_MIN_GAIN_WITHIN = 200
"""Short repeats within one result are idioms of the code, which read badly as notes."""
_CANDIDATES = 6
"""Places tried for one run, newest first. The limit keeps repetitive text linear."""
_MAX_LINES = 30_000
"""More than any client sends by default. Matching costs several microseconds a line."""

type Source = tuple[Seen | None, Passage]
type _Spot = tuple[Seen | None, Passage, int]


class Repeat(NamedTuple):
    begin: int
    end: int
    note: str
    target: Seen | None


def refer(text: str, context: Context, is_pinned: Callable[[int, str], bool]) -> tuple[str, list[str]]:
    """`text` with its repeats replaced, and the keys of the results pointed at. Lines count from 0."""
    lines = text.split("\n")
    if len(lines) > _MAX_LINES:
        return text, []
    sources = ((seen, passage) for seen in context.targets for passage in seen.passages)
    found = list(repeats(passage_of(text), lines, sources, context, cache(lambda n: is_pinned(n, lines[n]))))
    return "\n".join(replaced(lines, found)), [repeat.target.key for repeat in found if repeat.target]


def replaced(lines: list[str], found: Iterable[Repeat]) -> Iterator[str]:
    copied = 0
    for repeat in found:
        yield from lines[copied : repeat.begin]
        yield repeat.note
        copied = repeat.end
    yield from lines[copied:]


def repeats(
    new: Passage, lines: list[str], sources: Iterable[Source], context: Context, pinned: Callable[[int], bool]
) -> Iterator[Repeat]:
    earlier, windows = _earlier_places(new, sources), new.windows
    first_here = dict(zip(reversed(windows), range(len(windows) - 1, -1, -1), strict=True))
    positions: list[int] = []  # Per line so far, where the view shows it, from 1; 0 if a note stands for it.
    shown = tried = 0
    for start, window in enumerate(windows):
        if start < tried or (first_here[window] == start and window not in earlier) or not window or pinned(start):
            continue
        waiting = start - len(positions)
        positions += range(shown + 1, shown + waiting + 1)
        shown += waiting
        spots = earlier.get(window, []) + [(None, new, first_here[window])] * (first_here[window] < start)
        lengths = [_match(new, start, old, at, pinned, positions) for _, old, at in spots]
        length = max(lengths)
        place = Place(*spots[lengths.index(length)])
        begin, end = _between_anchors(lines, start, start + length, place)
        tried = start + length // 2
        gain = sum(map(len, lines[begin:end])) - (_MIN_GAIN_WITHIN if place.passage is new else _MIN_GAIN)
        if gain <= 0:
            continue
        target = Place(place.seen, place.passage, place.line + begin - start)
        position = positions[target.line] if place.passage is new else target.line + 1
        if gain >= len(text := note(Place(None, new, begin), end - begin, target, position, context)):
            yield Repeat(begin, end, text, place.seen)
            positions += [*range(shown + 1, shown + begin - start + 1), *bytes(end - begin)]
            shown, tried = shown + begin - start + 1, end


def _earlier_places(new: Passage, sources: Iterable[Source]) -> dict[int, list[_Spot]]:
    wanted = set(new.windows) - {0}
    places: dict[int, list[_Spot]] = {}
    for seen, passage in sources:
        if wanted.isdisjoint(passage.windows):
            continue
        for line in compress(count(), map(wanted.__contains__, passage.windows)):
            known = places.setdefault(passage.windows[line], [])
            known.append((seen, passage, line))  # Few of these are ever tried, and a tuple is far cheaper than a Place.
            if len(known) == _CANDIDATES:
                wanted.discard(passage.windows[line])
    return places


def _match(new: Passage, start: int, old: Passage, at: int, pinned: Callable[[int], bool], positions: list[int]) -> int:
    """How many lines from `start` one note could describe.

    Either their gutters are the target's own, or they follow a rule that the note states: numbers that count up, or
    one sign. A search hit is never covered by a rule, because its text is the answer to the search.
    """
    visible = start if old is new else len(old.lines)
    if old.has_twin(at, visible):
        return 0  # The anchor would not tell which of its files is meant.
    limit = min(len(new.lines) - start, visible - at)
    mark, number, old_number = new.marks[start], new.numbers[start], old.numbers[at]
    step, old_step = number != NO_NUMBER, old_number != NO_NUMBER
    verbatim, by_rule = not step, mark != ":"
    for n in range(limit):
        here, there = start + n, at + n
        if new.lines[here] != old.lines[there] or (old is new and not positions[there]) or pinned(here):
            return n
        if new.numbers[here] != number + n * step or old.numbers[there] != old_number + n * old_step:
            return n
        verbatim = verbatim and new.marks[here] == old.marks[there]
        by_rule = by_rule and new.marks[here] == mark
        if not (verbatim or by_rule):
            return n
    return limit


def _between_anchors(lines: list[str], start: int, end: int, place: Place) -> tuple[int, int]:
    if end - start <= 1:
        # One long line. The call and the line's number or position have to do.
        return start, start if place.number != NO_NUMBER and place.passage.repeats_numbers else end
    if place.number == NO_NUMBER:
        telling = [n for n in range(start, end) if len(lines[n].strip()) > 1] or [start]
        start, end = telling[0], telling[-1]
    return start + 1, end
