"""Numbered lines, as `cat -n` and `nl` print them. Every line keeps its number and text; the padding goes."""

import re
from collections.abc import Iterator

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.kinds.base import Kind, Span, TextRun

_BLOCK = re.compile(r"^ ++(\d{1,9}+)[\t→].*\n *+(\d{1,9}+)[\t→].*(?:\n *+\d++[\t→].*)*+", re.M)
_PADDING = re.compile(r"\n +")
_GUTTER = re.compile(r"^ *+\d++[\t→]", re.M)


def find(run: TextRun) -> Iterator[Span]:
    """Padded numbers are content, unless the call asked for them and they count up by one."""
    if not run.intent.numbers:
        return
    for block in _BLOCK.finditer(run.text):
        if int(block[2]) == int(block[1]) + 1:
            yield block.span()


def tidy(run: TextRun) -> str:
    pieces = []
    for piece, is_numbered in run.split(list(find(run))):
        if is_numbered:
            pieces.append(_PADDING.sub("\n", piece.text).lstrip(" "))
        else:
            pieces.append(piece.text)
    return "\n".join(pieces)


def without_numbers(text: str) -> str:
    if _GUTTER.match(text):
        return _GUTTER.sub("", text)
    return text


KIND = Kind(CompressorName.NUMBERED, find, tidy)
