"""The view of a log. Its noise goes. Only the log of a run that is still very large after that is ranked."""

from collections.abc import Sequence
from itertools import chain

from headroom_core.compress import terminal
from headroom_core.compress.kinds import long_lines
from headroom_core.compress.kinds.base import HIDES_FAILURES, TextRun, with_gaps
from headroom_core.compress.kinds.logs import noise, ranking, stamps
from headroom_core.compress.kinds.logs.structure import Steps, has_table_header
from headroom_core.compress.signals import FAILURES, URGENT, Signal, is_record, row_of, signal_of, signals_in

_BUDGETS = {"default": (16_000, 12_500), "aggressive": (6_000, 5_000)}
"""By profile: the characters from which a log is ranked, and those that it then gets."""
_MAX_UNKNOWN_SHARE = 0.85
_RANKED_LINE_CHARS = 500
_RANKED_FAILURE_CHARS = 1_200
"""A failure's cause often comes at the end of a long message, or in its middle."""


def abridge(run: TextRun) -> str:
    raw = terminal.unspelled(run.text).split("\n")
    if "\r" in run.text:
        raw = [terminal.settled(line, run.place(n, n)) for n, line in enumerate(raw)]
    log = stamps.unstamp(raw)
    rows = list(map(row_of, log.lines))
    signals = signals_in(rows)
    is_kept = run.intent.prints_log or bool(log.note or run.indexes)
    is_answer = not is_kept and (run.intent.asks or Signal.ANSWER in signals or has_table_header(log.lines))
    hidden = noise.hidden_lines(log.lines, rows, run.intent, is_answer=is_answer)
    lines = long_lines.cut_noise(log.lines, run)
    size = sum(len(line) + 1 for line, why in zip(lines, hidden, strict=True) if why is None)
    # A string in JSON may be a report that only quotes a log.
    may_be_ranked = not run.within and not is_answer and (is_kept or _is_a_run(log.lines, signals, run))
    if (may_be_ranked or run.indexes) and size > _BUDGETS[run.context.profile][0]:
        lines, hidden = _ranked(log.lines, signals, hidden, run)
    view = with_gaps(log.with_jobs(lines, hidden), hidden, run)
    if log.note:
        view.insert(0, log.note)
    return "\n".join(view)


def pins(line: str) -> bool:
    """Returns whether a line stays however familiar it is. A failure that is still there after a fix is news."""
    return signal_of(line) in URGENT


def _is_a_run(lines: Sequence[str], signals: Sequence[Signal], run: TextRun) -> bool:
    """Returns whether the output is that of tests or of a failed run. A report may end in a verdict or a traceback."""
    if Signal.FAILED_TEST in signals:
        return True
    unknown = sum(signal is Signal.UNKNOWN and not is_record(line) for line, signal in zip(lines, signals, strict=True))
    if unknown > _MAX_UNKNOWN_SHARE * len(lines):
        return False
    if Signal.STOP in signals or Signal.PASSED in signals:
        return True
    return run.context.is_error and Signal.FAILURE in signals


def _ranked(
    lines: list[str], signals: list[Signal], noise: Sequence[str | None], run: TextRun
) -> tuple[list[str], list[str | None]]:
    """Returns the lines, cut to length, and why each of them is hidden."""
    signals = list(signals)
    for n in chain.from_iterable(Steps(lines).scripts):
        signals[n] = Signal.UNKNOWN
    limits = [_RANKED_FAILURE_CHARS if signal in URGENT else _RANKED_LINE_CHARS for signal in signals]
    lines = long_lines.cut_to(lines, run, limits)
    left = [n for n, why in enumerate(noise) if why is None]
    budget = _BUDGETS[run.context.profile][1]
    chosen = ranking.choose([lines[n] for n in left], [signals[n] for n in left], run.intent, budget)
    # In an excerpt, a line may be a note that stands for failures.
    failing = (signal in FAILURES or HIDES_FAILURES in line for line, signal in zip(lines, signals, strict=True))
    hidden: list[str | None] = [HIDES_FAILURES if fails else "" for fails in failing]
    for index in chosen:
        hidden[left[index]] = None
    return lines, hidden
