"""Huge single lines of minified code or base64, and huge search hits. Both ends stay, and what was searched for.

Any other line may be the answer that the command was run for, such as a record or a list of ids.
"""

import re
from collections.abc import Iterator, Sequence

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.kinds.base import Kind, Span, TextRun, gap

HUGE = 1_500
"""The characters from which a line is huge."""
_MAX_DATA_CHARS = 50_000
"""More than the coding agents let a command print."""
_START_CHARS = 240
_END_CHARS = 80
_AROUND_CHARS = 100
_MAX_MATCHES = 3
_BLOB = re.compile(r"(?<![\w+/=-])([\w+/=-]{40})([\w+/=-]{1400,})([\w+/=-]{20})", re.A)
_CODE = re.compile(r"function ?\w*+\(|=>[{(]|[;{}](?:var|let|const|return) |[{;][a-z-]++:[^\s;{}]++[;}]")
_MIN_CODE_SIGNS = 5
_RECORD = re.compile(r"""\{ ?\\*+["']""")
_NOT_PROSE = re.compile(r'[{}\[\]<>=;\\"|_]')
_SENTENCE = re.compile(r"\b(?:[^\W\d_]++[,.]?+ ){5,}+")
_MIN_SENTENCE_SHARE = 0.2
"""With this much in sentences, a line that is no JSON record is prose, however much markup lies between them."""


def find(run: TextRun) -> Iterator[Span]:
    if not run.intent.reads and len(run.text) >= HUGE:
        yield 0, len(run.text)


def abridge(run: TextRun) -> str:
    return "\n".join(cut_noise(run.text.split("\n"), run))


def cut_noise(lines: Sequence[str], run: TextRun) -> list[str]:
    """Returns the lines without the bulk of their code and blobs. They stand for those of `run`, one for one."""
    view = list(lines)
    for n, line in enumerate(lines):
        if len(line) < HUGE:
            continue
        if _is_data(line) and (_is_minified(line) or run.intent.wants(line)):
            view[n] = _cut(line, n, run, _START_CHARS, _END_CHARS)
            continue
        view[n] = without_blobs(line, run.place(n, n))
        if len(view[n]) > _MAX_DATA_CHARS and _is_data(line):
            view[n] = _cut(line, n, run, _MAX_DATA_CHARS // 2, _MAX_DATA_CHARS // 5)
    return view


def cut_data(lines: Sequence[str], run: TextRun) -> list[str]:
    """Returns the lines of a search or of a generated file with each huge one cut, unless it is prose."""
    view = list(lines)
    for n, line in enumerate(lines):
        if len(line) >= HUGE and _is_data(line):
            view[n] = _cut(line, n, run, _START_CHARS, _END_CHARS)
    return view


def cut_to(lines: Sequence[str], run: TextRun, limits: Sequence[int]) -> list[str]:
    """Returns the lines with each one beyond its limit cut, prose or not."""
    view = list(lines)
    for n, (line, limit) in enumerate(zip(lines, limits, strict=True)):
        if len(line) >= limit:
            view[n] = _cut(line, n, run, limit // 2, limit // 5)
    return view


def _cut(line: str, index: int, run: TextRun, head: int, tail: int) -> str:
    if "\r" in line.strip():
        return line  # It is many lines, which end in CR alone.
    lower = line.lower()
    matches = [(lower.find(word), len(word)) for word in run.intent.wanted if word in lower]
    around = sorted((at - _AROUND_CHARS, at + size + _AROUND_CHARS) for at, size in matches[:_MAX_MATCHES])
    parts = []
    shown = 0
    for start, end in [(0, head), *around, (len(line) - tail, len(line))]:
        if start - shown > _AROUND_CHARS:
            parts.append(gap(f"{start - shown} characters of {run.place(index, index)}"))
            shown = start
        parts.append(line[shown:end])
        shown = max(shown, end)
    return "".join(parts)


def without_blobs(text: str, place: str) -> str:
    """Returns the text with only the two ends of each run of base64 or hex."""
    return _BLOB.sub(lambda blob: blob[1] + gap(f"{len(blob[2])} characters of {place}") + blob[3], text)


def _is_minified(line: str) -> bool:
    """Returns whether a line is code, and no record that quotes some."""
    return not _RECORD.search(line, 0, _START_CHARS) and len(_CODE.findall(line, 0, HUGE)) >= _MIN_CODE_SIGNS


def _is_data(line: str) -> bool:
    sample = line[:HUGE]
    is_record = '":' in sample
    if not is_record and sum(map(len, _SENTENCE.findall(sample))) >= _MIN_SENTENCE_SHARE * HUGE:
        return False
    # Chinese and Japanese have no spaces, but neither minified code nor base64 is mostly outside ASCII.
    has_words = sample.count(" ") > HUGE // 50 or len(sample.encode(errors="replace")) > 1.5 * HUGE
    return not has_words or len(_NOT_PROSE.findall(sample)) >= HUGE // 40


KIND = Kind(CompressorName.LONG_LINES, find, abridge=abridge)
