"""Logs of any tool. Recognised noise and repetition go; failures with their context, totals and unknown lines stay.

Only a log that is still very large after that is ranked under a budget.
"""

import re
from collections.abc import Iterator
from itertools import chain

from headroom_core.compress import terminal
from headroom_core.compress.kinds import long_lines
from headroom_core.compress.kinds.base import Kind, Run, Span, with_gaps
from headroom_core.compress.kinds.logs import noise as log_noise
from headroom_core.compress.kinds.logs import ranking as log_budget
from headroom_core.compress.kinds.logs import stamps as log_stamps
from headroom_core.compress.kinds.logs.signals import URGENT, Signal, forms_of, is_record, signal_of, signals_of
from headroom_core.compress.kinds.logs.steps import Steps

_BUDGETS = {"default": (16_000, 12_500), "aggressive": (6_000, 5_000)}
"""Characters from which a log is ranked, and that it then gets."""
_RANKED_LINE_CHARS, _RANKED_FAILURE_CHARS = 500, 1_200
"""A failure's cause often comes at the end of a long message, or in its middle."""
_LINES_PER_HEADING = 150
"""A document has its headings closer together. A log may quote release notes."""
_SAMPLE, _TAIL = 40, 6
_MIN_SHARE = 0.15
"""Of the sampled lines, those that only a log would have."""
_MIN_PASTED_CHARS, _HUGE_CHARS = 4_000, 100_000
_OPENS_AS_JSON = re.compile(r'\s*+(?:\{|\[\s*+[\[{"])')
_HEADING = re.compile(r"\n#{2,4} \S.*\n")
_FAILED_EXIT = re.compile(r"exit(?:ed with)? (?:code|status):? [1-9]\d*+\W{0,3}$", re.M)
_ONLY_HISTORY = frozenset(["git", "head", "tail"])
_EVIDENCE = frozenset(Signal) - {Signal.MENTION, Signal.UNKNOWN}
_MACHINE_MADE = (Signal.PASSED, Signal.PROGRESS, Signal.FRAME)


def find(run: Run) -> Iterator[Span]:
    # Commits that open with their date are no logger's records.
    if run.intent.shows_source or (run.intent.diffs and _ONLY_HISTORY.issuperset(run.intent.programs)):
        return
    lines = list(filter(str.strip, run.text.split("\n")))
    if len(_HEADING.findall(run.text)) > max(1, len(lines) // _LINES_PER_HEADING):
        return
    sample = map(terminal.unspelled, lines[:: len(lines) // _SAMPLE + 1])
    recognised = [_is_stamped(line) or signal_of(line) in _EVIDENCE for line in sample]
    # The longer a job, the more cleaning up follows its last total.
    ending = map(signal_of, lines[-_TAIL - len(lines) // _SAMPLE :])
    if sum(recognised) > _MIN_SHARE * len(recognised) or (
        any(recognised) and (run.context.is_error or Signal.TOTAL in ending or _is_failed_job(run.text))
    ):
        yield 0, len(run.text)


def find_huge(run: Run) -> Iterator[Span]:
    """The settings that a huge log prints as JSON would otherwise split it into runs with a budget each."""
    if len(run.text) >= _HUGE_CHARS and not run.intent.wanted and not _OPENS_AS_JSON.match(run.text):
        yield from find(run)


def find_pasted(run: Run) -> Iterator[Span]:
    """Any line that a person could have written ends a pasted log, so it is never inside one."""
    if len(run.text) < _MIN_PASTED_CHARS:
        return
    start = end = offset = 0
    for line in run.text.split("\n"):
        continues = line[:1].isspace() and offset == end + 1
        if continues or _is_stamped(line) or signal_of(line) in _MACHINE_MADE:
            start, end = start if end > start else offset, offset + len(line)
        elif line.strip():
            if end - start >= _MIN_PASTED_CHARS:
                yield start, end
            start = end = -2
        offset += len(line) + 1
    if end - start >= _MIN_PASTED_CHARS:
        yield start, end


def abridge(run: Run) -> str | None:
    log = log_stamps.unstamp(terminal.settled_lines(run))
    forms = forms_of(log.lines)
    signals = signals_of(log.lines, forms)
    hidden = log_noise.hidden_lines(log.lines, forms, signals, run.intent)
    lines = long_lines.cut_each(log.lines, run)
    very_large, budget = _BUDGETS[run.context.profile]
    left = [n for n, why in enumerate(hidden) if why is None]
    if sum(len(lines[n]) + 1 for n in left) > very_large:
        for n in chain.from_iterable(Steps(lines).scripts):
            signals[n] = Signal.UNKNOWN
        limits = [_RANKED_FAILURE_CHARS if signal in URGENT else _RANKED_LINE_CHARS for signal in signals]
        lines = long_lines.cut_to(log.lines, run, limits)
        chosen = log_budget.choose([lines[n] for n in left], [signals[n] for n in left], run.intent, budget)
        hidden = ["including failures" if signal is Signal.FAILURE else "" for signal in signals]
        for n, is_chosen in zip(left, chosen, strict=True):
            hidden[n] = None if is_chosen else hidden[n]
    view = with_gaps(list(log.with_jobs(lines, hidden)), hidden, run.first_line)
    return "\n".join([log.note, *view] if log.note else view)


def pins(line: str) -> bool:
    """A failure that is still there after a fix is news, however familiar."""
    return signal_of(line) in URGENT


def _is_failed_job(text: str) -> bool:
    return len(text) >= _HUGE_CHARS and _FAILED_EXIT.search(text) is not None


def _is_stamped(line: str) -> bool:
    return is_record(line) or log_stamps.STAMP.match(line) is not None


KIND = Kind("log", find, abridge=abridge, pins=pins)
HUGE = Kind("log", find_huge, abridge=abridge, pins=pins)
PASTED = Kind("log", find_pasted, abridge=abridge)
