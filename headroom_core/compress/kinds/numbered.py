"""Numbered lines, as `cat -n` and `nl` print them. Every line keeps its number and text; the padding goes."""

import re
from collections.abc import Iterator

from headroom_core.compress.kinds.base import Kind, Run, Span

_BLOCK = re.compile(r"^ ++(\d{1,9}+)[\t→].*\n *+(\d{1,9}+)[\t→].*(?:\n *+\d++[\t→].*)*+", re.M)
_PADDING = re.compile(r"\n +")
_GUTTER = re.compile(r"^ *+\d++[\t→]", re.M)


def find(run: Run) -> Iterator[Span]:
    for block in _BLOCK.finditer(run.text):
        # A file may itself hold padded numbers, in a table. A gutter counts up by one.
        if int(block[2]) == int(block[1]) + 1:
            yield block.span()


def tidy(run: Run) -> str:
    parts, copied = [], 0
    for start, end in find(run):
        parts += [run.text[copied:start], _PADDING.sub("\n", run.text[start:end]).lstrip(" ")]
        copied = end
    return "".join([*parts, run.text[copied:]])


def without_numbers(text: str) -> str:
    return _GUTTER.sub("", text) if _GUTTER.match(text) else text


KIND = Kind("numbered", find, tidy)
