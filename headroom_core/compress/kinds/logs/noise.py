"""The lines of a log that say nothing new: passing tests, progress, and what a logger said many times over.

No failure and no total is among them, unless the very same lines have just been printed twice.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress, count

from headroom_core.compress.intent import Intent
from headroom_core.compress.kinds.logs.signals import URGENT, Signal, is_record

_NOISE = {Signal.PASSED: "passing tests", Signal.NO_TESTS: "packages with no tests run", Signal.PROGRESS: "progress"}
_MIN_NOISE = 10
"""Lines of one sort. A few passing tests are what the agent ran them to see."""
_MIN_SIMILAR = 20
_FIRST, _LAST = 3, 2
"""Examples that stay of each template."""
_LEAD_UP = 2
"""Similar lines that stay in front of a failure."""
_MAY_REPEAT = tuple(signal for signal in Signal if signal not in URGENT and signal not in _NOISE)
_USUAL_SHARE = 0.8
_TIME = re.compile(r"\d\d:\d\d|\d{4}[-/]\d\d")
_MAX_PERIOD = 8
_NUMBER = re.compile(r"[0-9][0-9a-f-]*+")
_LEVEL = re.compile(r"\b(?:trace|debug|info|notice|warn(?:ing)?|error)\b", re.I)
_WORD = re.compile(r"(?<!\S)[\[\"(]?[^\W\d]")
_MEASURE = re.compile(r"(?:\w++[=:])?(\d{1,9}+\.\d++|\d{1,9}+(?=m?s))[a-z%]{0,2},?")
_FOLLOWS_A_TEST = re.compile(r"\s*+(?:---|\.\.\.|duration_ms: [\d.]++|type: '\w++'|# Subtest: .*+)\s*+")
"""What TAP says about every test."""
_STARTS_A_TEST = re.compile(r"\s*+(?:=== |\[ RUN)")


def hidden_lines(
    lines: Sequence[str], forms: Sequence[str], signals: Sequence[Signal], intent: Intent
) -> list[str | None]:
    """Per line, why it can go, or None. What the call searched for stays."""
    hidden: list[str | None] = [None] * len(lines)
    for n in _noise(signals):
        hidden[n] = _NOISE[signals[n]]
    for n in _similar(lines, forms, signals):
        hidden[n] = "similar lines"
    for n in _looping(lines):
        hidden[n] = hidden[n] or "repeats of the lines above"
    for n in compress(count(), map(intent.wants, lines)) if intent.wanted else ():
        hidden[n] = None
    for n in range(1, len(lines)):
        if hidden[n - 1] and not hidden[n]:
            if not lines[n].strip() or (hidden[n - 1] == _NOISE[Signal.PASSED] and _FOLLOWS_A_TEST.fullmatch(lines[n])):
                hidden[n] = hidden[n - 1]
            elif _STARTS_A_TEST.match(lines[n - 1]) or (signals[n - 1] is Signal.PROGRESS and signals[n] not in _NOISE):
                hidden[n - 1] = None  # It says which test or file the next line is about.
    return hidden


def _noise(signals: Sequence[Signal]) -> Iterator[int]:
    """The first and last line of each sort stay, so that a run is never told by our note alone."""
    passed, empty, progress = ([n for n, signal in enumerate(signals) if signal is sort] for sort in _NOISE)
    tests = sorted(passed + empty) if len(passed) >= _MIN_NOISE else empty
    for members in (tests, progress):
        if len(members) >= _MIN_NOISE:
            yield from members[1:-1]


def _template(line: str) -> str:
    """What lines from one print statement have in common. The middle of a long line is mostly its arguments."""
    return _NUMBER.sub("0", line if len(line) < 200 else line[:100] + line[-24:])


def _similar(lines: Sequence[str], forms: Sequence[str], signals: Sequence[Signal]) -> Iterator[int]:
    """Only among a logger's records: in any other output, lines that differ in their numbers are data."""
    templates = {form: _template(form) for form in set(forms) if is_record(form) and not _is_row(form)}
    groups: dict[tuple[str, Signal], list[int]] = defaultdict(list)
    for n, (form, signal) in enumerate(zip(forms, signals, strict=True)):
        if signal in _MAY_REPEAT and form in templates:
            groups[templates[form], signal].append(n)
    lead_ups = {n - k for n, signal in enumerate(signals) if signal is Signal.FAILURE for k in range(1, _LEAD_UP + 1)}
    for members in groups.values():
        if len(members) >= _MIN_SIMILAR:
            yield from set(members[_FIRST:-_LAST]) - lead_ups - set(_odd_ones(lines, members))


def _is_row(line: str) -> bool:
    """A listing or a query's result may open with a time too, but has no level, and cells in the place of a message."""
    return not _LEVEL.search(line) and (line.count("|") + line.count("\t") > 1 or len(_WORD.findall(line)) < 2)


def _odd_ones(lines: Sequence[str], members: list[int]) -> Iterator[int]:
    """Where nearly all records agree on a word, another one is news: `exit=1` among `exit=0`.

    So are the extremes of what they measure: the slowest request, the lowest loss.
    """
    for column in zip(*[lines[n].split() for n in members], strict=False):
        usual = max(column[0], column[len(column) // 2], column[-1], key=column.count)
        if _USUAL_SHARE * len(column) <= column.count(usual) < len(column) and not _TIME.search(usual):
            yield from compress(members, map(usual.__ne__, column))
        elif _MEASURE.fullmatch(usual):
            measures = zip(map(_MEASURE.fullmatch, column), members, strict=True)
            values = [(float(measure[1]), n) for measure, n in measures if measure]
            yield from (min(values)[1], max(values)[1])


def _looping(lines: Sequence[str]) -> Iterator[int]:
    """From the third round on, the lines of a recursion's stack or of a retry loop."""
    last: dict[str, int] = {}
    period = length = 0
    for n, line in enumerate(lines):
        if period and line == lines[n - period]:
            length += 1
            if length > period:
                yield n
        else:
            distance = n - last.get(line, n)
            period, length = distance if distance <= _MAX_PERIOD else 0, 1
        last[line] = n
