"""The lines of a log that say nothing new: passing tests, progress, and what a logger said many times over.

No failure and no total is among them, unless the very same lines have just been printed twice.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from headroom_core.compress.intent import Intent
from headroom_core.compress.signals import URGENT, Signal, is_record

_NOISE = {Signal.PASSED: "passing tests", Signal.NO_TESTS: "packages with no tests run", Signal.PROGRESS: "progress"}
_MIN_NOISE = 10
"""Lines of one sort. A few passing tests are what the agent ran them to see."""
_MIN_SIMILAR = 20
_FIRST, _LAST = 3, 2
"""Examples that stay of each template."""
_LEAD_UP = 2
"""Similar lines that stay in front of a failure."""
_MAX_PERIOD = 8
_NUMBER = re.compile(r"[0-9][0-9a-f-]*+")
_STARTS_A_TEST = re.compile(r"\s*+(?:=== |\[ RUN)")


def hidden_lines(lines: Sequence[str], signals: Sequence[Signal], intent: Intent) -> list[str | None]:
    """Per line, why it can go, or None. What the call searched for stays."""
    hidden: list[str | None] = [None] * len(lines)
    for n in _noise(signals):
        hidden[n] = _NOISE[signals[n]]
    for n in _similar(lines, signals):
        hidden[n] = "similar lines"
    for n in _looping(lines):
        hidden[n] = hidden[n] or "repeats of the lines above"
    for n, line in enumerate(lines):
        if hidden[n] and intent.wants(line):
            hidden[n] = None
        elif n and hidden[n - 1] and not line.strip():
            hidden[n] = hidden[n - 1]
        elif n and hidden[n - 1] and not hidden[n] and _STARTS_A_TEST.match(lines[n - 1]):
            hidden[n - 1] = None  # It says which test printed what follows.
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


def _similar(lines: Sequence[str], signals: Sequence[Signal]) -> Iterator[int]:
    """Only among a logger's records: in any other output, lines that differ in their numbers are data."""
    groups: dict[tuple[str, Signal], list[int]] = defaultdict(list)
    for n, (line, signal) in enumerate(zip(lines, signals, strict=True)):
        if signal not in URGENT and signal not in _NOISE and is_record(line):
            groups[_template(line), signal].append(n)
    for members in groups.values():
        if len(members) >= _MIN_SIMILAR:
            yield from (n for n in members[_FIRST:-_LAST] if Signal.FAILURE not in signals[n + 1 : n + 1 + _LEAD_UP])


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
