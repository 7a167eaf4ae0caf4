"""A fetched web page becomes its title, main text and links. HTML that was read from a file is source, and stays."""

import html
import re
import warnings
from collections.abc import Iterator

from headroom_core.compress.kinds.base import Kind, Run, Span, gap

_START = re.compile(r"^[ \t\ufeff]{0,20}+<(?:!doctype html|html[ >])", re.I | re.M)
_END = re.compile(r"</html>.*", re.I)
_TITLE = re.compile(r"<title\b[^<>]{0,200}+>([^<]{1,300})", re.I)
_FETCHERS = frozenset(["curl", "wget", "http", "https", "xh", "invoke-webrequest", "iwr"])
# Whoever fetches a page from a development server is working on its markup.
_OWN_SERVER = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]")
_MIN_CHARS, _MAX_CHARS = 4_000, 500_000
_MAX_TAGS = 8_000
"""Extraction takes more than linear time in the number of elements."""
_MIN_TEXT_CHARS = 200
"""With less text than this, the markup and scripts are what there is to see."""


def find(run: Run) -> Iterator[Span]:
    if len(run.text) >= _MIN_CHARS and _was_fetched(run) and (start := _START.search(run.text)):
        end = _END.search(run.text, start.end())
        yield start.start(), end.end() if end else len(run.text)


def abridge(run: Run) -> str | None:
    if len(run.text) > _MAX_CHARS or run.text.count("<") > _MAX_TAGS:
        return None
    with warnings.catch_warnings(action="ignore"):  # Its downloader, which we never use, misses an optional package.
        import trafilatura  # Here, because most conversations never need it and it is large.

    text = trafilatura.extract(run.text, output_format="markdown", include_links=True, favor_recall=True, fast=True)
    if not text or len(text) < _MIN_TEXT_CHARS:
        return None
    title = [f"Title: {html.unescape(found[1]).strip()}"] if (found := _TITLE.search(run.text)) else []
    return "\n".join([gap(f"the markup, scripts and navigation of the HTML in {run.line_range}"), *title, text])


def _was_fetched(run: Run) -> bool:
    if run.intent.shows_source or run.intent.wanted or not run.context.call:
        return False
    arguments = str(run.context.call.arguments)
    fetches = not _FETCHERS.isdisjoint(run.intent.programs) if run.intent.programs else "http" in arguments
    return fetches and not _OWN_SERVER.search(arguments)


KIND = Kind("html", find, abridge=abridge)
