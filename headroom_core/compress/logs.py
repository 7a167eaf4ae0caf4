"""Logs of any tool. Recognised noise and repetition go; failures with their context, totals and unknown lines stay."""

import re
from collections import Counter
from collections.abc import Iterator

from headroom_core.compress import long_lines
from headroom_core.compress.kind import Kind, Run, Span, with_gaps
from headroom_core.compress.signals import NOISE, Signal, signal_of

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def find(run: Run) -> Iterator[Span]:
    if not run.intent.shows_source:
        yield 0, len(run.text)


def tidy(run: Run) -> str:
    return _COLOUR.sub("", run.text)


def abridge(run: Run) -> str | None:
    lines = tidy(run).split("\n")
    templates = re.sub(r"\d+", "0", "\n".join(lines)).split("\n")
    counts = Counter(templates)
    signals = {template: signal_of(template) for template in counts}
    hidden = [
        signals[t].value
        if signals[t] in NOISE or (signals[t] is Signal.UNKNOWN and counts[t] > 20 and " INFO " in t)
        else None
        for t in templates
    ]
    lines = [long_lines.cut(line, n) for n, line in enumerate(lines, run.first_line)]
    return "\n".join(with_gaps(lines, hidden, run.first_line))


KIND = Kind("log", find, tidy, abridge)
PASTED = Kind("log", lambda run: ())
