"""The lines of a log that say nothing new: passing tests, progress, and what a logger said many times over.

No failure and no total is among them, unless the very same lines have just been printed twice.
"""

import heapq
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from headroom_core.compress import numbers
from headroom_core.compress.intent import Intent
from headroom_core.compress.kinds.logs.structure import parents
from headroom_core.compress.signals import (
    CLOCK,
    FAILURES,
    NOISE,
    TROUBLE,
    URGENT,
    Signal,
    SignalRow,
    is_record,
    signals_in,
)

_MIN_NOISE = 10
"""The number of lines of one form from which they are noise. A few are what the agent ran the command to see."""
_SLOW_LINES = 3
_SLOW_SECONDS = 1
_SLOW_FACTOR = 20
"""How many times as long as usual a slow test or step takes."""
_MIN_SIMILAR = 20
_FIRST_EXAMPLES = 3
_LAST_EXAMPLES = 2
_LEAD_UP = 2
"""The number of similar lines that stay in front of a failure."""
_FEW_VALUES = 5
"""Where a field has no more values than this, each is shown once."""
_USUAL_SHARE = 0.8
_LONG_CHARS = 200
_TEMPLATE_WORDS = 10
"""The rest of a long record is mostly arguments, so there each word is a field."""
_MAX_PERIOD = 8

_CLOCK = re.compile(CLOCK)
_FIELD = re.compile(r"\d++\.\d++|\d[\da-f-]*+")
"""A number or an id: what differs between the lines of one print statement."""
_MEASURE = re.compile(r"\D*+(\d{1,18}+(?:\.\d++)?)\D*+")
_CELLS = re.compile(rf"{CLOCK} *+[|\t│]|\|.*\||\t.*\t")
_LEVEL = re.compile(r"\b(?:trace|debug|info|notice|warn(?:ing)?|error)\b", re.I)
_WORD = re.compile(r"(?<!\S)[\[\"(]?[^\W\d]")
_DURATION = re.compile(r"[\s(\[](\d{1,9}+(?:\.\d++)?+) ?(m)?s(?:ec)?\b")
_TIMED_OR_JOB = re.compile(r"\d ?m?s\)?\s*$|\(ID \d|Set up job")
_TAP_DETAIL = re.compile(r"\s*+(?:---|\.\.\.|duration_ms: [\d.]++|type: '\w++')\s*+")
_TAP_TITLE = re.compile(r"\s*+# Subtest: ")


def hidden_lines(
    lines: Sequence[str], rows: Sequence[SignalRow | None], intent: Intent, *, is_answer: bool
) -> list[str | None]:
    """Returns for each line why it can go, or None. In an answer, lines that are alike are data."""
    hidden: list[str | None] = [None] * len(lines)
    signals = signals_in(rows)
    for n in _noise(lines, rows):
        hidden[n] = NOISE[signals[n]]
    if not is_answer:
        for n in _similar(lines, signals):
            hidden[n] = "similar lines"
        for n in _looping(lines):
            hidden[n] = hidden[n] or "repeats of the lines above"
    if not any(hidden):
        return hidden
    for n, line in enumerate(lines):
        if intent.wants(line):
            hidden[n] = None
        elif n > 0 and not hidden[n] and _goes_with_the_line_above(lines, signals, hidden, n):
            hidden[n] = hidden[n - 1]
    _show_lists(lines, signals, hidden)
    _show_headings(lines, signals, hidden)
    return hidden


def _goes_with_the_line_above(
    lines: Sequence[str], signals: Sequence[Signal], hidden: Sequence[str | None], n: int
) -> bool:
    """Returns whether a line is blank, or what TAP says about a test that passed."""
    if not lines[n].strip():
        return True
    if hidden[n - 1] != NOISE[Signal.PASSED]:
        return False
    if _TAP_TITLE.match(lines[n]):
        return Signal.PASSED in signals[n + 1 : n + 2]
    return _TAP_DETAIL.fullmatch(lines[n]) is not None


def _show_lists(lines: Sequence[str], signals: Sequence[Signal], hidden: list[str | None]) -> None:
    """Shows the ticked lines that a colon announces. They are a list, as of what would change, and no tests."""
    is_list = False
    for n, signal in enumerate(signals):
        if signal is not Signal.TICKED:
            is_list = lines[n].rstrip().endswith(":")
        elif is_list:
            hidden[n] = None


def _show_headings(lines: Sequence[str], signals: Sequence[Signal], hidden: list[str | None]) -> None:
    """Shows the line that a kept one is indented under, and the noise that says what a message is about."""
    for n, parent in reversed(list(enumerate(parents(lines)))):
        if hidden[n] or signals[n] in NOISE or not lines[n].strip():
            continue
        if parent is not None:
            hidden[parent] = None
        if n > 0 and (signals[n - 1] is Signal.PROGRESS or (signals[n - 1] in NOISE and signals[n] in TROUBLE)):
            hidden[n - 1] = None


def _noise(lines: Sequence[str], rows: Sequence[SignalRow | None]) -> set[int]:
    """Returns the noise that can go. The first and last verdict and step stay, so that no note alone tells of them."""
    forms = Counter(rows)
    sorts: dict[Signal, list[int]] = defaultdict(list)
    for n, row in enumerate(rows):
        if row and row.signal in NOISE and forms[row] >= _MIN_NOISE:
            sorts[row.signal].append(n)
    if not _shows_tests(lines, rows):
        sorts.pop(Signal.TICKED, None)
    progress = sorts.pop(Signal.PROGRESS, [])
    verdicts = sorted(chain.from_iterable(sorts.values()))
    return {*progress[1:-1], *verdicts[1:-1]} - _slowest(lines, progress) - _slowest(lines, verdicts)


def _shows_tests(lines: Sequence[str], rows: Sequence[SignalRow | None]) -> bool:
    """Returns whether ticks stand for tests or a job's steps. Otherwise they are a report of what was found or done."""
    return any(row.signal in URGENT or _TIMED_OR_JOB.search(line) for line, row in zip(lines, rows, strict=True) if row)


def _slowest(lines: Sequence[str], members: Sequence[int]) -> set[int]:
    """Returns the few tests or steps that took far longer than the others."""
    seconds = {n: _seconds(lines[n]) for n in members}
    least = max(_SLOW_SECONDS, _SLOW_FACTOR * statistics.median(seconds.values() or [0]))
    return {n for n in heapq.nlargest(_SLOW_LINES, seconds, key=seconds.__getitem__) if seconds[n] >= least}


def _seconds(line: str) -> float:
    duration = _DURATION.search(line)
    if duration is None:
        return 0
    return float(duration[1]) / (1_000 if duration[2] else 1)


def _similar(lines: Sequence[str], signals: Sequence[Signal]) -> Iterator[int]:
    """Yields a logger's records that share a template. In any other output, lines that differ in numbers are data."""
    groups: dict[tuple[Signal, str, int], dict[int, list[str]]] = defaultdict(dict)
    for n, line in enumerate(lines):
        if signals[n] not in URGENT and signals[n] not in NOISE and is_record(line):
            template, values = _parsed(line)
            groups[signals[n], template, len(values)][n] = values
    failures = [n for n, signal in enumerate(signals) if signal in FAILURES]
    lead_ups = {n - back for n in failures for back in range(1, _LEAD_UP + 1)}
    for fields in groups.values():
        members = list(fields)
        if len(members) < _MIN_SIMILAR or _is_row(lines[members[0]]):
            continue
        hidden = set(members[_FIRST_EXAMPLES:-_LAST_EXAMPLES]) - lead_ups
        for column in zip(*fields.values(), strict=True):
            hidden.difference_update(_odd_ones(dict(zip(members, column, strict=True))))
        yield from hidden


def _parsed(record: str) -> tuple[str, list[str]]:
    """Returns what the records of one print statement have in common, and this one's fields."""
    message = _CLOCK.sub("", record, count=1)
    if len(message) < _LONG_CHARS:
        return _FIELD.sub("0", message), _FIELD.findall(message)
    words = message.split()
    return _FIELD.sub("0", " ".join([*words[:_TEMPLATE_WORDS], words[-1]])), words


def _is_row(line: str) -> bool:
    """Returns whether a line that opens with a time has cells, or a bare value, in the place of a message."""
    if _CELLS.search(line):
        return True
    return not _LEVEL.search(line) and len(_WORD.findall(line)) < 2


def _odd_ones(field: dict[int, str]) -> list[int]:
    """Returns the records in which one field is news: `exit=1` among `exit=0`, the slowest request, a spike."""
    counts = Counter(field.values())
    usual = max(counts, key=counts.__getitem__)
    if counts[usual] >= _USUAL_SHARE * len(field):
        return [n for n, value in field.items() if value != usual]
    odd: list[int] = []
    if len(counts) <= _FEW_VALUES:
        odd += {value: n for n, value in reversed(field.items())}.values()
    measures = {n: _MEASURE.fullmatch(value) for n, value in field.items()}
    if all(measures.values()):
        odd += numbers.standing_out({n: float(measure[1]) for n, measure in measures.items() if measure})
    return odd


def _looping(lines: Sequence[str]) -> Iterator[int]:
    """Yields the lines of a recursion's stack or of a retry loop, from the third round on."""
    last: dict[str, int] = {}
    period = 0
    length = 0
    for n, line in enumerate(lines):
        if period and line == lines[n - period]:
            length += 1
            if length > period:
                yield n
        else:
            period = n - last.get(line, n)
            length = 1
            if period > _MAX_PERIOD:
                period = 0
        last[line] = n
