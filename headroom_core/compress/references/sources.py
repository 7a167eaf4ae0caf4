"""The calls that one view may point at, and their names.

A reader must find the call without counting, also after results were cleared or trimmed and turns were put in between.
Calls outlive all of that, so a name speaks only of them. Of calls with the same label, the first and the previous one
are named so. One between them is "an earlier" one, and its note is anchored on a line that no other of them shows.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from operator import attrgetter

from headroom_core.compress.context import Context, Seen
from headroom_core.compress.references.passages import IN_A_STRING, NO_NUMBER, Passage

MAX_CALLS = 3
"""The number of earlier calls that one view draws on. More would make it a jigsaw."""
_MAX_NAMESAKES = 20
"""Of more calls with one label, those in between are no targets: each note would have to be checked against all."""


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
    namesakes: Sequence["Source"] = ()
    """All that its name may mean, if that is more than itself."""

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
        meant = [passage for source in self.namesakes or [self] for passage in source.passages(part == IN_A_STRING)]
        return Landmarks([passage for passage in meant if passage.part == part])


class Sources:
    """The sources of one view. It remembers which of them the view has drawn on."""

    def __init__(self, context: Context) -> None:
        self.history = context.history if context.may_refer else ()
        """The results that a note may point at, oldest first."""
        blocks = [seen for seen in self.history if seen.turn == context.turn and seen.call == context.call]
        self.own = Source("this result", blocks)
        """The call that is being answered."""
        self._by_label: dict[str, list[Source]] = {}
        self._drawn: list[Source] = []
        self.values: dict[str, str] = {}
        """The long JSON values that the view shows, by their start."""
        self.lookups = 0
        """The number of JSON values that have been looked for so far."""

    @property
    def targets(self) -> tuple[str, ...]:
        """The keys of the results that the view points at."""
        return tuple(seen.key for source in self._drawn for seen in source.results)

    def named(self, results: Iterable[Seen]) -> list[Source]:
        """Returns the earlier calls of these results that have a name, and that the view may still draw on."""
        sources = dict.fromkeys(map(self._source_of, results))
        return [source for source in sources if source and (self._room() or source in self._drawn)]

    def best_for(self, new: Passage) -> list[Source]:
        """Returns the earlier calls that between them show most of a passage, as many as the view has room for."""
        in_strings = new.part == IN_A_STRING
        wanted = set(new.windows) - {0}
        passages_of = attrgetter("strings" if in_strings else "passages")
        overlapping = [
            seen
            for seen in reversed(self.history)
            for passage in passages_of(seen)
            if not wanted.isdisjoint(passage.windows)
        ]
        shared = {
            source: wanted.intersection(chain.from_iterable(each.windows for each in source.passages(in_strings)))
            for source in self.named(overlapping)
        }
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

    def _source_of(self, seen: Seen) -> Source | None:
        if seen in self.own.results:
            return None
        label = seen.intent.label
        if label not in self._by_label:
            namesakes = [other for other in self.history if other.intent.label == label]
            self._by_label[label] = _with_names(label, [other for other in namesakes if other not in self.own.results])
        return next((source for source in self._by_label[label] if seen in source.results), None)


def _with_names(label: str, results: list[Seen]) -> list[Source]:
    """Returns those of the calls with one label that can be named."""
    calls = [list(blocks) for _, blocks in groupby(results, lambda seen: (seen.turn, seen.call))]
    if len(calls) == 1:
        return [Source(label, calls[0])]
    sources = [Source(f"the first {label}", calls[0])]
    if len(calls) <= _MAX_NAMESAKES:
        sources += [Source(f"an earlier {label}", blocks, namesakes=sources) for blocks in calls[1:-1]]
    sources.append(Source(f"the previous {label}", calls[-1]))
    return sources
