"""Ranking of a log that is still very large without its noise. Failures come first, then what surrounds them.

Each line gets a score, and the best are kept, with their headings, until the budget is spent. A line scores for what it
is, for being the first of its sort, and for coming in the same step as a stop: a line that says that a run or a step
has failed. It passes a fading share of its score to its neighbours, so that a failure comes with its context.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from headroom_core.compress.intent import Intent
from headroom_core.compress.kinds.logs.structure import Steps, headings
from headroom_core.compress.signals import CLOCK, FAILURES, Signal, is_record

_WORTH = dict.fromkeys(FAILURES, 1.0) | {
    Signal.TOTAL: 0.5,
    Signal.ANSWER: 0.5,
    Signal.MENTION: 0.35,
    Signal.WARNING: 0.35,
}
_WANTED = 0.8
"""The worth of a line that the call searched for."""
_SAME_SORT = 0.6
"""The share of its worth that a line keeps when one like it came before."""
_DUPLICATE = 0.1
_HALVED_AFTER = 8
"""The number of lines of a sort after which that share is halved."""
_FILES_HALVED_AFTER = 30
_TESTS_HALVED_AFTER = 80
"""The same for failed tests, each of which is news."""
_RECORD = 0.7
_NEAR_LINES = 200
_FAR = 0.7
_ELSEWHERE = 0.3
"""The share that a line keeps in a step that did not fail."""
_AFTER = 0.92
_BEFORE = 0.8
_BEFORE_STOP = 0.96
"""The share of a score that the next line gets: after a line, before it, and before a stop."""
_AS_CONTEXT = 0.6
"""The share of that which a line gets if it has a worth of its own. A list of like failures is not context."""
_FILLER = 0.25
_RESERVE = 0.25
_GAP_CHARS = 60
_ODD_SHARE = 0.4
"""The share of the budget within which all the lines that are unlike the others have to fit."""
_SORT_WORDS = 10

_TIMED = re.compile(rf"{CLOCK}|level=")
_PATH = re.compile(r"(?<!\S)[^\s/\\]*+[/\\][^\s:(]*+")
_ARGUMENT = re.compile(r"""['"‘`][^'"’`]{0,60}+['"’`]|(?<!\S)[^\s/\\_.]*+[/\\_.]\S++""")
_WORD = re.compile(r"\b[^\W\d]++\b")
_DIGITS = re.compile(r"\d+")

type _Sort = tuple[str, ...]
"""The first words of a line, without its arguments."""


def choose(lines: Sequence[str], signals: Sequence[Signal], intent: Intent, budget: int) -> set[int]:
    """Returns the lines to show in about `budget` characters, gap notes included."""
    sorts = [_sort_of(_DIGITS.sub("0", line)) for line in lines]
    scores = _scores(lines, signals, sorts, intent)
    above = headings(lines)
    reserve = budget * _RESERVE
    best = sorted(range(len(lines)), key=scores.__getitem__, reverse=True)
    first = [0, len(lines) - 1, *_odd_ones(lines, sorts, budget * _ODD_SHARE)]
    for n in first:
        scores[n] = 1
    shown: set[int] = set()
    for n in [*first, *best]:
        added = list(_with_headings(n, above, shown))
        for line in added:
            budget -= len(lines[line]) + 1 + _GAP_CHARS * (1 - (line - 1 in shown) - (line + 1 in shown))
            shown.add(line)
        if budget < (reserve if scores[n] < _FILLER else 0):
            return shown.difference(added)
    return shown


def _with_headings(line: int | None, above: Sequence[int | None], shown: set[int]) -> Iterator[int]:
    while line is not None and line not in shown:
        yield line
        line = above[line]


def _odd_ones(lines: Sequence[str], sorts: Sequence[_Sort], room: float) -> list[int]:
    """Returns the lines that are unlike the others, if they are few: alone of their sort, or no logger's record."""
    counts = Counter(sorts)
    alone = [n for n, sort in enumerate(sorts) if counts[sort] == 1]
    plain = [n for n, line in enumerate(lines) if line[:1].strip() and not is_record(line)]
    return [n for group in (alone, plain) if sum(len(lines[n]) + _GAP_CHARS for n in group) <= room for n in group]


def _scores(lines: Sequence[str], signals: Sequence[Signal], sorts: Sequence[_Sort], intent: Intent) -> list[float]:
    steps = Steps(lines)
    stops = _stops(lines, signals)
    nearness = _nearness(stops, steps, len(lines))
    worth = [_WORTH.get(signal, 0.0) for signal in signals]
    for n, line in enumerate(lines):
        if intent.wants(line):
            worth[n] = max(worth[n], _WANTED)
    # Of one sort of failure the first tells most, and of one sort of total or stop the last.
    closing = [n for n in reversed(range(len(lines))) if n in stops or signals[n] in (Signal.TOTAL, Signal.STOP)]
    others = sorted({n for n, value in enumerate(worth) if value}.difference(closing))
    # An error is no less news for having been printed in a step that passed.
    others.sort(key=lambda n: nearness[n] == _ELSEWHERE)
    novelty = _novelty(closing, lines, signals, sorts) | _novelty(others, lines, signals, sorts)

    own = [0.0] * len(lines)
    lead_ups = [0.0] * len(lines)
    for n, share in novelty.items():
        if n in stops:
            lead_ups[n] = share
        else:
            own[n] = worth[n] * share * nearness[n] * (_RECORD if is_record(lines[n]) else 1)
    after = _inherited(own, _AFTER)
    before = _inherited(own[::-1], _BEFORE)[::-1]
    before_stop = _inherited(lead_ups[::-1], _BEFORE_STOP)[::-1]
    scores = []
    for n, context in enumerate(map(max, after, before, before_stop)):
        if worth[n]:
            context *= _AS_CONTEXT
        scores.append(max(own[n], lead_ups[n], context))
    for stop, command in steps.commands_before(stops):
        scores[command] = max(scores[command], lead_ups[stop] * _BEFORE_STOP)
    return scores


def _stops(lines: Sequence[str], signals: Sequence[Signal]) -> set[int]:
    """A timed record may come from a service that ran beside the job, so it is a stop only where nothing else is."""
    stops = {n for n, signal in enumerate(signals) if signal is Signal.STOP}
    untimed = {n for n in stops if not (is_record(lines[n]) and _TIMED.search(lines[n]))}
    return untimed or stops or {len(lines) - 1}


def _nearness(stops: set[int], steps: Steps, size: int) -> list[float]:
    """Steps that passed print errors too, and what follows the last stop is mostly cleaning up."""
    nearness = [_ELSEWHERE] * size
    previous = 0
    for stop in sorted(stops):
        for n in range(max(previous, steps.start_of(stop)), stop):
            nearness[n] = _FAR + (1 - _FAR) / (1 + (stop - n) / _NEAR_LINES)
        previous = stop
    return nearness


def _novelty(
    order: Sequence[int], lines: Sequence[str], signals: Sequence[Signal], sorts: Sequence[_Sort]
) -> dict[int, float]:
    """Returns the share of its worth that each of these lines keeps, given those before it in `order`."""
    shares = {}
    counts: Counter[_Sort] = Counter()
    seen: set[str] = set()
    files: set[str] = set()
    for n in order:
        if lines[n] in seen:
            shares[n] = _DUPLICATE
            continue
        seen.add(lines[n])
        file = "".join(_PATH.findall(lines[n])[:1])
        halved_after = _HALVED_AFTER
        if signals[n] is Signal.FAILED_TEST:
            halved_after = _TESTS_HALVED_AFTER
        elif file not in files:
            halved_after = _FILES_HALVED_AFTER
        files.add(file)
        shares[n] = 1.0
        if counts[sorts[n]]:
            shares[n] = _SAME_SORT / (1 + counts[sorts[n]] / halved_after)
        counts[sorts[n]] += 1
    return shares


def _inherited(scores: Sequence[float], share: float) -> list[float]:
    """Returns what each line inherits from those before it."""
    inherited = []
    carried = 0.0
    for score in scores:
        inherited.append(carried)
        carried = max(score, carried) * share
    return inherited


@lru_cache(maxsize=1_024)
def _sort_of(form: str) -> _Sort:
    return tuple(_WORD.findall(_ARGUMENT.sub("", form))[:_SORT_WORDS])
