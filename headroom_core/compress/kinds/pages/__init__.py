"""A fetched web page becomes its text and links. HTML that was read from a file is source, and stays.

Nothing guesses at which text matters: only scripts, styles, drawings and `<nav>` go with the markup.
"""

import re
from collections.abc import Iterator

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.kinds.base import Kind, Span, TextRun, gap
from headroom_core.compress.kinds.pages.text import PageText

_START = re.compile(r"^[ \t\ufeff]{0,20}+<(?:!doctype html|html[ >])", re.I | re.M)
_END = re.compile(r"</html>.*", re.I)
_FETCHERS = frozenset(["curl", "wget", "http", "https", "xh", "invoke-webrequest", "iwr"])
_OWN_SERVER = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]")
"""Whoever fetches a page from a development server is working on its markup."""
_MIN_CHARS = 4_000
_MAX_CHARS = 500_000
_MIN_TEXT_CHARS = 200
"""With less text than this, the markup and scripts are what there is to see."""


def find(run: TextRun) -> Iterator[Span]:
    if not _MIN_CHARS <= len(run.text) <= _MAX_CHARS or not _was_fetched(run):
        return
    start = _START.search(run.text)
    if start is None:
        return
    end = _END.search(run.text, start.end())
    yield start.start(), end.end() if end else len(run.text)


def abridge(run: TextRun) -> str | None:
    try:
        text = PageText().of(run.text)
    except (AssertionError, OverflowError):  # The first is the parser's way of refusing a malformed `<![`.
        return None
    if len(text) < _MIN_TEXT_CHARS:
        return None
    return gap(f"the markup, scripts and navigation of the HTML in {run.whole}") + "\n" + text


def _was_fetched(run: TextRun) -> bool:
    if run.intent.shows_source or run.intent.wanted or not run.context.call:
        return False
    arguments = str(run.context.call.arguments)
    if _OWN_SERVER.search(arguments):
        return False
    if run.intent.programs:
        return not _FETCHERS.isdisjoint(run.intent.programs)
    return "http" in arguments


KIND = Kind(CompressorName.HTML, find, abridge=abridge)
