"""Lines in a row with the same label: a task runner's name for a job, or the file that a linter's findings are about.

The label is said once, in a note. Every line stays, with an indentation in its place.
"""

import re
from collections.abc import Iterator

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.kinds.base import Kind, Span, TextRun

NOTE_START = "[the next "
_MIN_LINES = 6
_MIN_LABEL_CHARS = 12
"""A shorter one, such as a log level, takes hardly more tokens than the indentation would."""
_MIN_GAIN = 150
_FORMS = (
    r"(?:\[[^\W\d][^\]\s]{0,80}+\] )++",  # [test:unit]
    r"\w[\w.-]{0,80}+ ++\| ",  # web-1  |
    r"(?:\S{1,100}+ )?\S{1,100}+(?<=:) ",  # @shop/cart build:
    r"(?:[^\t\n]{1,100}+\t){2}(?=\ufeff?\d{4}-\d\d-\d\dT)",  # The job and the step in a CI system's log.
    r"(?>\S{1,400}?\.[A-Za-z]\w{0,9}+:(?=\d))",  # src/cart.ts:12:3
)
_GROUP = re.compile(rf"^(?=\S)({'|'.join(_FORMS)}).*+(?:\n\1.*+){{{_MIN_LINES - 1},}}+", re.M)
_NOTE = re.compile(r'\[the next (\d{1,9}) lines, indented here, start with "(.*)"\]')


def find(run: TextRun) -> Iterator[Span]:
    if not run.intent.shows_source:
        yield from (group.span() for group in _GROUP.finditer(run.text) if _folded(group) != group[0])


def tidy(run: TextRun) -> str:
    return fold(run.text)


def fold(text: str) -> str:
    """Returns a text with each label said once, where that saves enough."""
    return _GROUP.sub(_folded, text)


def unfolded(lines: list[str]) -> list[str]:
    """Returns the lines of a view with their labels back. The notes stay, so that each line keeps its index."""
    lines = list(lines)
    for index, line in enumerate(lines):
        if note := _NOTE.fullmatch(line):
            group = slice(index + 1, index + 1 + int(note[1]))
            lines[group] = [note[2] + each[1:] for each in lines[group]]
    return lines


def _folded(group: re.Match[str]) -> str:
    label = group[1]
    # An indented line right after the group would seem to be part of it.
    if len(label) < _MIN_LABEL_CHARS or group.string.startswith(("\n ", "\n\t"), group.end()):
        return group[0]
    lines = [" " + line.removeprefix(label) for line in group[0].split("\n")]
    view = "\n".join([f'{NOTE_START}{len(lines)} lines, indented here, start with "{label}"]', *lines])
    if len(group[0]) - len(view) < _MIN_GAIN:
        return group[0]
    return view


KIND = Kind(CompressorName.LABELS, find, tidy)
