"""A run of lines that the model can already see becomes a note that says where.

Models find text far more reliably than they count lines. So the run's first line stays as an anchor, and the note
gives the place by the line numbers that are printed there. Where there are none, the last line stays too, and the place
is between the two. An anchor is always a line that shows only once in the call that the note names.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import compress, count
from typing import NamedTuple

from headroom_core.compress.kinds.base import line_range
from headroom_core.compress.references import passages
from headroom_core.compress.references.passages import IN_A_STRING, NO_NUMBER, Passage
from headroom_core.compress.references.sources import Landmarks, Source, Sources

_MIN_GAIN = 150
"""The characters that a note has to save. Every note makes the reader look elsewhere."""
_FEW_LINES = 6
_MIN_GAIN_ON_FEW = 350
"""The same for a few lines, which are quicker to read again than to look up."""
_CANDIDATES = 6
"""The number of places that are tried for one run. The limit keeps repetitive text linear."""
_TELLING = re.compile(r"[^\W\d]\w\w")
"""What a line needs to be found by. A brace or a blank line may be unique only by its indentation."""
_SIGNS = {"+": "added ", "-": "removed ", " ": "context "}


class Repeat(NamedTuple):
    """The lines from `begin` up to `end`, counted from 0, and the note that stands for them."""

    begin: int
    end: int
    note: str


class _Place(NamedTuple):
    source: Source
    passage: Passage
    line: int


def refer(text: str, sources: Sources, is_pinned: Callable[[int, str], bool]) -> str:
    """Returns an output with notes in place of its repeats. `is_pinned` takes a line's index and text."""
    lines = text.split("\n")
    if len(lines) > passages.MAX_LINES:
        return text
    finder = Finder(passages.of_text(text), lines, sources, cache(lambda n: is_pinned(n, lines[n])))
    view = "\n".join(replaced(lines, list(finder.repeats())))
    sources.own.shown.append(passages.of_text(view))
    return view


def replaced(lines: list[str], repeats: list[Repeat]) -> list[str]:
    view = []
    copied = 0
    for repeat in repeats:
        view += [*lines[copied : repeat.begin], repeat.note]
        copied = repeat.end
    return view + lines[copied:]


class Finder:
    """Finds the repeats in one passage, from top to bottom."""

    def __init__(self, new: Passage, lines: list[str], sources: Sources, is_pinned: Callable[[int], bool]) -> None:
        self._new = new
        self._lines = lines
        self._sources = sources
        self._is_pinned = is_pinned
        self._hidden = bytearray(len(lines))
        """For each line, whether a note stands for it."""
        self._landmarks: dict[tuple[Source, str], Landmarks] = {}
        self._counted = 0
        """The number of this passage's lines that its own landmarks have taken in."""

    def repeats(self) -> Iterator[Repeat]:
        windows = self._new.windows
        earlier = self._earlier_places()
        first_here = dict(zip(reversed(windows), range(len(windows) - 1, -1, -1), strict=True))
        tried = 0
        for start, window in enumerate(windows):
            if start < tried or not window or (first_here[window] == start and window not in earlier):
                continue
            places = earlier.get(window, [])
            if first_here[window] < start:
                places = [*places, _Place(self._sources.own, self._new, first_here[window])]
            lengths = [self._length(start, place) for place in places]
            length = max(lengths)
            place = places[lengths.index(length)]
            repeat = self._repeat(start, start + length, place)
            if repeat is None:
                tried = start + length // 2
                continue
            self._sources.draw_on(place.source)
            self._hidden[repeat.begin : repeat.end] = b"\1" * (repeat.end - repeat.begin)
            tried = repeat.end
            yield repeat

    def _earlier_places(self) -> dict[int, list[_Place]]:
        """Returns where each window of the passage shows in the best sources."""
        wanted = set(self._new.windows) - {0}
        places: dict[int, list[_Place]] = {}
        for source in [*self._sources.best_for(self._new), self._sources.own]:
            for passage in source.passages(self._new.part == IN_A_STRING):
                if source is self._sources.own and passage.part != self._new.part:
                    continue  # The arguments of the call that is being answered.
                for line in compress(count(), map(wanted.__contains__, passage.windows)):
                    known = places.setdefault(passage.windows[line], [])
                    if len(known) < _CANDIDATES:
                        known.append(_Place(source, passage, line))
        return places

    def _length(self, start: int, place: _Place) -> int:
        """Returns how many lines from `start` one note could describe.

        Either their gutters are the target's own, or they follow a rule that the note states: numbers that count up, or
        one sign. A search hit is never covered by a rule, because its text is the answer to the search.
        """
        new = self._new
        old = place.passage
        visible = start if old is new else len(old.lines)
        limit = min(len(new.lines) - start, visible - place.line)
        number = new.numbers[start]
        old_number = old.numbers[place.line]
        step = int(number != NO_NUMBER)
        old_step = int(old_number != NO_NUMBER)
        is_verbatim = number == NO_NUMBER
        follows_a_rule = new.marks[start] != ":"
        for n in range(limit):
            here = start + n
            there = place.line + n
            if new.lines[here] != old.lines[there] or (old is new and self._hidden[there]) or self._is_pinned(here):
                return n
            if new.numbers[here] != number + n * step or old.numbers[there] != old_number + n * old_step:
                return n
            is_verbatim = is_verbatim and new.marks[here] == old.marks[there]
            follows_a_rule = follows_a_rule and new.marks[here] == new.marks[start]
            if not is_verbatim and not follows_a_rule:
                return n
        return limit

    def _repeat(self, start: int, end: int, place: _Place) -> Repeat | None:
        """Returns the part of a matching run that lies beyond its anchors, if a note for it saves enough."""
        if self._size(start + 1, end) <= _MIN_GAIN:
            return None
        landmarks = self._landmarks_of(place, start)
        shift = place.line - start
        is_numbered = place.passage.numbers[place.line] != NO_NUMBER

        def is_anchor(line: int) -> bool:
            return landmarks.is_unique(place.passage, line + shift) and bool(_TELLING.search(self._lines[line]))

        begin = next(filter(is_anchor, range(start, end)), end) + 1
        if not is_numbered:
            end = next(filter(is_anchor, reversed(range(begin, end))), begin)
        if begin >= end:
            return None
        note = self._note(begin, end, place._replace(line=begin + shift))
        least = _MIN_GAIN if end - begin > _FEW_LINES else _MIN_GAIN_ON_FEW
        if self._size(begin, end) - len(note) < least:
            return None
        return Repeat(begin, end, note)

    def _landmarks_of(self, place: _Place, start: int) -> Landmarks:
        """Returns the landmarks of a place's source. This result's own include the lines shown before `start`."""
        key = (place.source, place.passage.part)
        if key not in self._landmarks:
            self._landmarks[key] = place.source.landmarks(place.passage.part)
        landmarks = self._landmarks[key]
        while place.source is self._sources.own and self._counted < start:
            end = self._hidden.find(1, self._counted, start)
            if end < 0:
                end = start
            landmarks.add(self._new, self._counted, end)
            self._counted = end
            while self._counted < start and self._hidden[self._counted]:
                self._counted += 1
        return landmarks

    def _size(self, start: int, end: int) -> int:
        return sum(map(len, self._lines[start:end]))

    def _note(self, begin: int, end: int, target: _Place) -> str:
        """Returns the wording, which has to be enough to rebuild the lines exactly, gutters included."""
        number = self._new.numbers[begin]
        old_number = target.passage.numbers[target.line]
        if old_number == NO_NUMBER:
            where = "between these two lines in"
        elif old_number == number:
            where = "in"
        else:
            where = f"{line_range(old_number, old_number + end - begin - 1)} of"
        name = target.passage.part + target.source.name
        return f"[{self._subject(begin, end)} not repeated: same as {where} {name} above]"

    def _subject(self, begin: int, end: int) -> str:
        number = self._new.numbers[begin]
        if number != NO_NUMBER:
            return line_range(number, number + end - begin - 1)
        sign = "diff "  # Each has the sign that it has there.
        if len(set(self._new.marks[begin:end])) == 1:
            sign = _SIGNS.get(self._new.marks[begin], "")
        if end - begin == 1:
            return f"1 {sign}line"
        return f"{end - begin} {sign}lines"
