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
    Signal.REMARK: 0.35,
    Signal.MENTION: 0.35,
    Signal.WARNING: 0.35,
}
_STOP = 1.01
"""The worth of a stop, which no number of failures before it may crowd out."""
_WANTED = 0.8
"""The worth of a line that the call searched for."""
_SAME_SORT = 0.6
"""The share of its worth that a line keeps when one like it came before."""
_DUPLICATE = 0.1
"""The share that it keeps when the very same line came before."""
_HALVED_AFTER = 20
"""The number of lines of a sort after which the share of the next is halved."""
_TESTS_HALVED_AFTER = 80
"""The same for failed tests, each of which is news."""
_ELSEWHERE = 0.3
"""The share that a line keeps in a step that did not fail."""
_FADE = 0.9
"""The share of a line's score that its neighbours get."""
_FADE_BEFORE_A_STOP = 0.96
_GAP_CHARS = 60
"""The length of a gap note."""
_ODD_SHARE = 0.4
"""The share of the budget within which all the lines that are unlike the others have to fit."""
_SORT_WORDS = 10

_TIMED = re.compile(rf"{CLOCK}|level=")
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
    best = sorted(range(len(lines)), key=scores.__getitem__, reverse=True)
    first = [0, len(lines) - 1, *_odd_ones(lines, sorts, budget * _ODD_SHARE)]
    shown: set[int] = set()
    for n in [*first, *best]:
        added = list(_with_headings(n, above, shown))
        for line in added:
            budget -= len(lines[line]) + 1 + _GAP_CHARS * (1 - (line - 1 in shown) - (line + 1 in shown))
            shown.add(line)
        if budget < 0:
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
            lead_ups[n] = share * _STOP
        else:
            own[n] = worth[n] * share * nearness[n]
    after = inherited(own, _FADE)
    before = inherited(own[::-1], _FADE)[::-1]
    before_stop = inherited(lead_ups[::-1], _FADE_BEFORE_A_STOP)[::-1]
    scores = list(map(max, own, lead_ups, after, before, before_stop))
    for stop, command in steps.commands_before(stops):
        scores[command] = max(scores[command], lead_ups[stop] * _FADE_BEFORE_A_STOP)
    return scores


def _stops(lines: Sequence[str], signals: Sequence[Signal]) -> set[int]:
    """Returns the stops. A timed record may be a service's, beside the job, so it counts only as a last resort."""
    stops = {n for n, signal in enumerate(signals) if signal is Signal.STOP}
    untimed = {n for n in stops if not (is_record(lines[n]) and _TIMED.search(lines[n]))}
    return untimed or stops or {len(lines) - 1}


def _nearness(stops: set[int], steps: Steps, size: int) -> list[float]:
    """Returns each line's share by its step. Those that passed print errors too, and so does cleaning up."""
    nearness = [_ELSEWHERE] * size
    previous = 0
    for stop in sorted(stops):
        start = max(previous, steps.start_of(stop))
        nearness[start:stop] = [1.0] * (stop - start)
        previous = stop
    return nearness


def _novelty(
    order: Sequence[int], lines: Sequence[str], signals: Sequence[Signal], sorts: Sequence[_Sort]
) -> dict[int, float]:
    """Returns the share of its worth that each of these lines keeps, given those before it in `order`."""
    shares = {}
    counts: Counter[_Sort] = Counter()
    seen: set[str] = set()
    for n in order:
        if lines[n] in seen:
            shares[n] = _DUPLICATE
            continue
        seen.add(lines[n])
        halved_after = _TESTS_HALVED_AFTER if signals[n] is Signal.FAILED_TEST else _HALVED_AFTER
        shares[n] = 1.0
        if counts[sorts[n]]:
            shares[n] = _SAME_SORT / (1 + counts[sorts[n]] / halved_after)
        counts[sorts[n]] += 1
    return shares


def inherited(scores: Sequence[float], share: float) -> list[float]:
    """Returns what each line inherits from those before it."""
    shares = []
    carried = 0.0
    for score in scores:
        shares.append(carried)
        carried = max(score, carried) * share
    return shares


@lru_cache(maxsize=1_024)
def _sort_of(form: str) -> _Sort:
    return tuple(_WORD.findall(_ARGUMENT.sub("", form))[:_SORT_WORDS])
