"""The calls that one view may point at, and their names.

A reader must find the call without counting, also after results were cleared or trimmed and turns were put in between.
Calls outlive all of that, so a name speaks only of them. Of calls with the same label, the first and the previous one
have a name. Those between them have none, and are never targets.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from headroom_core.compress.context import Context, Seen
from headroom_core.compress.references.passages import IN_A_STRING, NO_NUMBER, Passage

MAX_CALLS = 3
"""The number of earlier calls that one view draws on. More would make it a jigsaw."""


class Landmarks:
    """How often each line shows in what a name covers. A note can be anchored only on a line that shows once."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._counts: Counter[int | tuple[int, int]] = Counter()
        for passage in passages:
            self.add(passage, 0, len(passage.lines))

    def add(self, passage: Passage, start: int, end: int) -> None:
        lines = passage.lines[start:end]
        self._counts.update(lines)
        self._counts.update(zip(passage.numbers[start:end], lines, strict=True))

    def is_unique(self, passage: Passage, line: int) -> bool:
        """Returns whether no other line has this one's text, or if it has a number, its number and text."""
        if passage.numbers[line] == NO_NUMBER:
            return self._counts[passage.lines[line]] == 1
        return self._counts[passage.numbers[line], passage.lines[line]] == 1


@dataclass(eq=False)
class Source:
    """One call, and what the model sees of it."""

    name: str
    results: list[Seen]
    """One, unless the result came in several blocks."""
    shown: list[Passage] = field(default_factory=list)
    """For the call that is being answered: the parts of the view that are finished."""

    def passages(self, in_strings: bool) -> list[Passage]:
        """Returns the passages that a note may point at, from within a JSON string or from outside."""
        found = [passage for passage in self.shown if (passage.part == IN_A_STRING) == in_strings]
        for index, seen in enumerate(self.results):
            if in_strings:
                found += seen.strings
            elif index == 0:
                found += seen.passages
            else:
                found.append(seen.passages[0])  # The others are the call's arguments, which every block has.
        return found

    def landmarks(self, part: str) -> Landmarks:
        return Landmarks([passage for passage in self.passages(part == IN_A_STRING) if passage.part == part])


class Sources:
    """The sources of one view. It remembers which of them the view has drawn on."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._drawn: list[Source] = []
        self.values: dict[str, str] = {}
        """The long JSON values that the view shows, by their start."""
        self.lookups = 0
        """The number of JSON values that have been looked for so far."""

    @property
    def targets(self) -> tuple[str, ...]:
        """The keys of the results that the view points at."""
        return tuple(seen.key for source in self._drawn for seen in source.results)

    @cached_property
    def own(self) -> Source:
        """The call that is being answered."""
        return Source("this result", [seen for seen in self._history if self._is_own(seen)])

    def available(self) -> list[Source]:
        """Returns the earlier calls that the view may still draw on, newest first."""
        if self._room() == 0:
            return [source for source in self._earlier if source in self._drawn]
        return self._earlier

    def best_for(self, new: Passage) -> list[Source]:
        """Returns the earlier calls that between them show most of a passage, as many as the view has room for."""
        wanted = set(new.windows) - {0}
        shared: dict[Source, set[int]] = {}
        for source in self.available():
            for passage in source.passages(new.part == IN_A_STRING):
                if not wanted.isdisjoint(passage.windows):
                    shared.setdefault(source, set()).update(wanted.intersection(passage.windows))
        chosen = [source for source in shared if source in self._drawn]
        for _ in range(self._room()):
            wanted.difference_update(*(shared[source] for source in chosen))
            best = max(shared, key=lambda source: len(shared[source] & wanted), default=None)
            if best is None or wanted.isdisjoint(shared[best]):
                break
            chosen.append(best)
        return chosen

    def draw_on(self, source: Source) -> None:
        if source not in self._drawn:
            self._drawn.append(source)

    def _room(self) -> int:
        return MAX_CALLS - sum(source is not self.own for source in self._drawn)

    @property
    def _history(self) -> Sequence[Seen]:
        if self._context.may_refer:
            return self._context.history
        return ()

    def _is_own(self, seen: Seen) -> bool:
        return seen.turn == self._context.turn and seen.call == self._context.call

    @cached_property
    def _earlier(self) -> list[Source]:
        namesakes: dict[str, list[list[Seen]]] = {}
        for seen in reversed(self._history):
            if self._is_own(seen):
                continue
            calls = namesakes.setdefault(seen.intent.label, [])
            if calls and calls[-1][0].turn == seen.turn and calls[-1][0].call == seen.call:
                calls[-1].insert(0, seen)
            else:
                calls.append([seen])
        sources = []
        for label, calls in namesakes.items():
            if len(calls) == 1:
                sources.append(Source(label, calls[0]))
            else:
                sources.append(Source(f"the previous {label}", calls[0]))
                sources.append(Source(f"the first {label}", calls[-1]))
        return sources
