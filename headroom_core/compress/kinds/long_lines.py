"""Huge single lines: minified code, base64, a whole record on one line. Both ends stay, and what was searched for."""

import re
from collections.abc import Iterator, Sequence

from headroom_core.compress.kinds.base import Kind, Run, Span, gap

HUGE = 1_500
"""Characters. Prose has paragraphs this long, so it is told apart by its words and never cut."""
_START, _END, _AROUND, _MATCHES = 240, 80, 100, 3
_NOT_PROSE = re.compile(r'[{}\[\]<>=;\\"|_]')


def find(run: Run) -> Iterator[Span]:
    if not run.intent.reads and len(run.text) >= HUGE:
        yield 0, len(run.text)


def abridge(run: Run) -> str:
    return "\n".join(cut_each(run.text.split("\n"), run))


def cut_each(lines: Sequence[str], run: Run) -> list[str]:
    """`lines` stand for those of `run`, one for one."""
    return [
        _cut(line, number, run.intent.wanted, _START, _END) if len(line) >= HUGE and _is_data(line) else line
        for number, line in enumerate(lines, run.first_line)
    ]


def cut_to(lines: Sequence[str], run: Run, limits: Sequence[int]) -> list[str]:
    """Like `cut_each`, but every line beyond its limit is cut, prose or not."""
    return [
        _cut(line, number, run.intent.wanted, limit // 2, limit // 5) if len(line) >= limit else line
        for number, (line, limit) in enumerate(zip(lines, limits, strict=True), run.first_line)
    ]


def _cut(line: str, number: int, wanted: Sequence[str], head: int, tail: int) -> str:
    found = [(at - _AROUND, at + len(word) + _AROUND) for word in wanted if (at := line.lower().find(word)) >= 0]
    parts, shown = [], 0
    for start, end in [(0, head), *sorted(found[:_MATCHES]), (len(line) - tail, len(line))]:
        if start - shown > _AROUND:
            parts.append(gap(f"{start - shown} characters of line {number}"))
            shown = start
        parts.append(line[shown:end])
        shown = max(shown, end)
    return "".join(parts)


def _is_data(line: str) -> bool:
    sample = line[:HUGE]
    # Chinese and Japanese have no spaces, but neither minified code nor base64 is mostly outside ASCII.
    has_words = sample.count(" ") > HUGE // 12 or len(sample.encode(errors="replace")) > 1.5 * HUGE
    return not has_words or len(_NOT_PROSE.findall(sample)) >= HUGE // 40


KIND = Kind("long lines", find, abridge=abridge)
