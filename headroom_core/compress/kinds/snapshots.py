"""A browser's accessibility snapshot. Every element reference stays, with its role, its state and its place.

What goes is said elsewhere in the tree: text that repeats the name of the element above it, a pointer cursor on what
is a link or button anyway, and the tracking parameters of long addresses.
"""

import re
from collections.abc import Iterator

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.kinds.base import Kind, Span, TextRun, gap

_REFERENCE = re.compile(r"\bref=\w++[\],]|uid=\d++_\d++ ")
_TREE = re.compile(r"^(?: *+(?:- |uid=\d).*+(?:\n|\Z)){10,}+", re.M)
_MIN_REFERENCES = 5
_ITEM = r"(?:- |uid=\S++ )"
_ECHO = re.compile(
    rf'^(( *+){_ITEM}\w++ ("(?:[^"\\\n]|\\.)++").*+\n\2 ++{_ITEM}(?:StaticText|InlineTextBox)) \3$',
    re.M,
)
_CURSOR = re.compile(r"^( *+- '?(?:link|button)\b.{0,500}?) \[cursor=pointer\]", re.M)
_LONG_QUERY = re.compile(r"""((?:url="|/url: )[^\s"?]{1,500}+\?)[^\s"]{120,}+""")
_OMISSIONS = (
    (_ECHO, r"\1", "text that repeats its parent's name"),
    (_CURSOR, r"\1", "the cursors of links and buttons"),
    (_LONG_QUERY, r"\1…", "long URL queries"),
)


def find(run: TextRun) -> Iterator[Span]:
    if not run.intent.reads and ("ref=" in run.text or "uid=" in run.text):
        for tree in _TREE.finditer(run.text):
            if len(_REFERENCE.findall(tree[0])) >= _MIN_REFERENCES:
                yield tree.start(), tree.end() - tree[0].endswith("\n")


def abridge(run: TextRun) -> str | None:
    text = run.text
    omitted = []
    for pattern, replacement, what in _OMISSIONS:
        text, count = pattern.subn(replacement, text)
        if count:
            omitted.append(what)
    if not omitted:
        return None
    return gap(f"{', '.join(omitted)} in {run.whole}") + "\n" + text


KIND = Kind(CompressorName.SNAPSHOT, find, abridge=abridge)
