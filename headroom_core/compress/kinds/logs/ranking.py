"""Ranking of a log that is still very large without its noise. Failures come first, then what surrounds them.

Each line gets a score, and the best are kept until the budget is spent. A line scores for what it is, for being the
first of its sort, and for coming in the same step as a stop: a line that says that a run or a step has failed. It
passes a fading share of its score to its neighbours, so that a failure comes with its context.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import compress, count
from typing import NamedTuple

from headroom_core.compress.intent import Intent
from headroom_core.compress.kinds.logs.signals import URGENT, Signal, forms_of, is_record
from headroom_core.compress.kinds.logs.steps import Steps

_WORTH = {Signal.FAILURE: 1.0, Signal.TOTAL: 0.5, Signal.MENTION: 0.35, Signal.WARNING: 0.35}
_WANTED, _EDGE = 0.8, 0.6
"""A line that the call searched for, and the log's first and last line."""
_SAME_SORT, _DUPLICATE = 0.6, 0.1
"""The share of its worth that a line keeps when one like it came before."""
_SAME_FILE, _OTHER_FILE, _OTHER_TEST = 8, 30, 80
"""After so many of its sort that share is halved. A new test or file is more news than more of a known one."""
_RECORD = 0.7
"""The share that a logger's record keeps: programs log errors while their tests pass."""
_NEAR_LINES, _FAR, _ELSEWHERE = 200, 0.7, 0.3
"""The share that a line keeps far ahead of its step's stop, and in a step that did not fail."""
_AFTER, _BEFORE, _BEFORE_STOP = 0.92, 0.8, 0.96
"""The share of a score that the next line gets."""
_FILLER, _RESERVE = 0.25, 0.25
"""Lines that score under the first do not get the last share of the budget."""
_GAP_CHARS = 60
_SORT_WORDS = 10

_STOP = re.compile(
    r"[1-9]\d*+ (?:failed|failing|failures?|errors?)\b|(?:[#ℹ] fail|Failed:|Failures:) ++[1-9]"
    r"|(?:code|status):? -?[1-9]|##\[error|BUILD FAIL|: \*\*\* |^FAIL\s*$"
)
_TIMED = re.compile(r"\d\d:\d\d:\d\d|level=")
_FAILED_TEST = re.compile(r"\bFAIL(?:ED)?\b|^\s*+(?:not ok |Failed \S++ \[|[●✕✗✘✖×❌] )")
_PATH = re.compile(r"(?<!\S)[^\s/\\]*+[/\\][^\s:(]*+")
_ARGUMENT = re.compile(r"""['"‘`][^'"’`]{0,60}+['"’`]|(?<!\S)[^\s/\\_.]*+[/\\_.]\S++""")
_WORD = re.compile(r"\b[^\W\d]++\b")


class _Traits(NamedTuple):
    """What all lines of one form share. A flood of failures has few forms."""

    sort: tuple[str, ...]
    file: slice
    is_test: bool
    is_record: bool
    is_timed: bool

    @classmethod
    def of(cls, form: str) -> "_Traits":
        sort, path = tuple(_WORD.findall(_ARGUMENT.sub("", form))[:_SORT_WORDS]), _PATH.search(form)
        file, record = slice(*path.span()) if path else slice(0), is_record(form)
        return cls(sort, file, bool(_FAILED_TEST.search(form)), record, record and bool(_TIMED.search(form)))


def choose(lines: Sequence[str], signals: Sequence[Signal], intent: Intent, budget: int) -> list[bool]:
    """Which lines to show in about `budget` characters, gap notes included."""
    scores = _scores(lines, signals, intent)
    reserve = budget * _RESERVE
    shown = [False] * (len(lines) + 1)  # The spare one is the neighbour of both ends.
    for n in sorted(range(len(lines)), key=scores.__getitem__, reverse=True):
        budget -= len(lines[n]) + 1 + _GAP_CHARS * (1 - shown[n - 1] - shown[n + 1])
        if budget < (reserve if scores[n] < _FILLER else 0):
            break
        shown[n] = True
    return shown[:-1]


def _scores(lines: Sequence[str], signals: Sequence[Signal], intent: Intent) -> list[float]:
    steps, forms, traits = Steps(lines), forms_of(lines), cache(_Traits.of)
    failed = {n for n, line in enumerate(lines) if signals[n] in URGENT and _STOP.search(line)}
    # A timed record may come from a service that ran beside the job, so it is a stop only where nothing else is.
    stops = {n for n in failed if not traits(forms[n]).is_timed} or failed or {len(lines) - 1}
    worth = [1.0 if n in failed else _WORTH.get(signal, 0.0) for n, signal in enumerate(signals)]
    for n in compress(count(), map(intent.wants, lines)) if intent.wanted else ():
        worth[n] = max(worth[n], _WANTED)
    # Of one sort of failure the first tells most, and of one sort of total or stop the last.
    closing = [n for n in reversed(range(len(lines))) if n in stops or signals[n] is Signal.TOTAL]
    others = [n for n, value in enumerate(worth) if value and n not in stops and signals[n] is not Signal.TOTAL]
    own, lead_ups, nearness = [0.0] * len(lines), [0.0] * len(lines), _nearness(stops, steps, len(lines))
    # An error is no less news for having been printed in a step that passed.
    others.sort(key=lambda n: nearness[n] == _ELSEWHERE)
    for group in (closing, others):
        for n, novelty in zip(group, _novelty((lines[n], traits(forms[n])) for n in group), strict=True):
            if n in stops:
                lead_ups[n] = novelty
            else:
                own[n] = worth[n] * novelty * nearness[n] * (_RECORD if traits(forms[n]).is_record else 1)

    before, before_stop = _fade(own[::-1], _BEFORE)[::-1], _fade(lead_ups[::-1], _BEFORE_STOP)[::-1]
    contexts = map(max, _fade(own, _AFTER), before, before_stop)
    # Without the lower share, a list of like failures would count as the context of its first.
    scores = [max(own[n], lead_ups[n], context * (0.6 if worth[n] else 0.9)) for n, context in enumerate(contexts)]
    for stop, command in steps.commands_before(stops):
        scores[command] = max(scores[command], lead_ups[stop] * _BEFORE_STOP)
    scores[0], scores[-1] = max(scores[0], _EDGE), max(scores[-1], _EDGE)
    return scores


def _nearness(stops: set[int], steps: Steps, size: int) -> list[float]:
    """Steps that passed print errors too, and what follows the last stop is mostly cleaning up."""
    nearness = [_ELSEWHERE] * size
    previous = 0
    for stop in sorted(stops):
        for n in range(max(previous, steps.start_of(stop)), stop):
            nearness[n] = _FAR + (1 - _FAR) / (1 + (stop - n) / _NEAR_LINES)
        previous = stop
    return nearness


def _novelty(lines: Iterable[tuple[str, _Traits]]) -> Iterator[float]:
    sorts: Counter[tuple[str, ...]] = Counter()
    seen: set[str] = set()
    files: set[str] = set()
    for line, traits in lines:
        if line in seen:
            yield _DUPLICATE
            continue
        sort, file = traits.sort, line[traits.file]
        halved_after = _OTHER_TEST if traits.is_test else _SAME_FILE if file in files else _OTHER_FILE
        yield _SAME_SORT / (1 + sorts[sort] / halved_after) if sort in sorts else 1.0
        seen.add(line)
        files.add(file)
        sorts[sort] += 1


def _fade(scores: Sequence[float], share: float) -> list[float]:
    """What each line inherits from those before it."""
    inherited, carried = [], 0.0
    for score in scores:
        inherited.append(carried)
        carried = (score if score > carried else carried) * share
    return inherited
