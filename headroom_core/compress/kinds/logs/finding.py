"""Which runs are logs: those with enough lines that only a log would have."""

import re
from collections.abc import Iterator

from headroom_core.compress import terminal
from headroom_core.compress.kinds.base import Span, TextRun
from headroom_core.compress.kinds.logs import stamps
from headroom_core.compress.signals import NOISE, Signal, is_record, signal_of

_HEADING = re.compile(r"\n#{2,4} \S.*\n")
_LINES_PER_HEADING = 150
"""A document has its headings closer together. A log may quote release notes."""
_SAMPLED_LINES = 40
_LAST_LINES = 6
_MIN_SHARE = 0.15
"""The share of the sampled lines that only a log would have."""
_MIN_PASTED_CHARS = 4_000
_HUGE_CHARS = 100_000
_OPENS_AS_JSON = re.compile(r'\s*+(?:\{|\[\s*+[\[{"])')
_ONLY_HISTORY = frozenset(["git", "head", "tail"])
_EVIDENCE = frozenset(Signal) - {Signal.FAILED_FIELD, Signal.ANSWER, Signal.MENTION, Signal.UNKNOWN}
_MACHINE_MADE = frozenset([*NOISE, Signal.REMARK, Signal.FRAME])
_ENDINGS = frozenset([Signal.STOP, Signal.TOTAL])


def find(run: TextRun) -> Iterator[Span]:
    if _is_a_log(run):
        yield 0, len(run.text)


def find_huge(run: TextRun) -> Iterator[Span]:
    """Claims a huge log early. The settings that it prints as JSON would split it into runs with a budget each."""
    if len(run.text) >= _HUGE_CHARS and not run.intent.wanted and not _OPENS_AS_JSON.match(run.text):
        yield from find(run)


def find_pasted(run: TextRun) -> list[Span]:
    """Claims long logs in the user's text. Any line that a person could have written ends one."""
    if len(run.text) < _MIN_PASTED_CHARS:
        return []
    spans: list[Span] = []
    is_open = False
    offset = 0
    for line in run.text.split("\n"):
        continues = is_open and line[:1].isspace() and offset == spans[-1][1] + 1
        if continues or _is_stamped(line) or signal_of(line) in _MACHINE_MADE:
            start = spans.pop()[0] if is_open else offset
            spans.append((start, offset + len(line)))
            is_open = True
        elif line.strip():
            is_open = False
        offset += len(line) + 1
    return [(start, end) for start, end in spans if end - start >= _MIN_PASTED_CHARS]


def _is_a_log(run: TextRun) -> bool:
    # Commits that open with their date are no logger's records.
    if run.intent.shows_source or (run.intent.diffs and _ONLY_HISTORY.issuperset(run.intent.programs)):
        return False
    lines = list(filter(str.strip, run.text.split("\n")))
    if len(_HEADING.findall(run.text)) > max(1, len(lines) // _LINES_PER_HEADING):
        return False
    stride = len(lines) // _SAMPLED_LINES + 1
    recognised = [
        _is_stamped(line) or signal_of(line) in _EVIDENCE for line in map(terminal.unspelled, lines[::stride])
    ]
    if sum(recognised) > _MIN_SHARE * len(recognised):
        return True
    if not any(recognised):
        return False
    # The longer a job, the more cleaning up follows its last total.
    ending = lines[-_LAST_LINES - stride :]
    return run.context.is_error or run.intent.prints_log or not _ENDINGS.isdisjoint(map(signal_of, ending))


def _is_stamped(line: str) -> bool:
    return is_record(line) or stamps.STAMP.match(line) is not None
