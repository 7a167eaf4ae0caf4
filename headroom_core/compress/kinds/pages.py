"""A fetched web page becomes its text and links. HTML that was read from a file is source, and stays.

Nothing guesses at which text matters: only scripts, styles, drawings and `<nav>` go with the markup.
"""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import NamedTuple

from headroom_core.compress.kinds.base import Kind, Run, Span, gap

_START = re.compile(r"^[ \t\ufeff]{0,20}+<(?:!doctype html|html[ >])", re.I | re.M)
_END = re.compile(r"</html>.*", re.I)
_FETCHERS = frozenset(["curl", "wget", "http", "https", "xh", "invoke-webrequest", "iwr"])
_OWN_SERVER = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]")
"""Whoever fetches a page from a development server is working on its markup."""
_MIN_CHARS = 4_000
_MAX_CHARS = 500_000
_MIN_TEXT_CHARS = 200
"""With less text than this, the markup and scripts are what there is to see."""

_DROPPED = frozenset(["script", "style", "svg", "nav"])
_BREAK = "\0"
"""Where a line has to end. Several in a row make one line break."""
_BLOCKS = "address article aside blockquote br caption dd details div dl dt figcaption footer form header hr main ol"
_AROUND = {
    **dict.fromkeys(f"{_BLOCKS} option p section summary table tr ul".split(), (_BREAK, _BREAK)),
    **{f"h{level}": (f"{_BREAK}{'#' * level} ", _BREAK) for level in range(1, 7)},
    **dict.fromkeys(["td", "th"], ("| ", " ")),
    **dict.fromkeys(["del", "s"], ("~~", "~~")),
    "title": (f"{_BREAK}Title: ", _BREAK),
    "li": (f"{_BREAK}- ", _BREAK),
    "pre": (f"{_BREAK}```\n", f"{_BREAK}```{_BREAK}"),
    "sup": ("^", ""),
    "button": (" ", " "),
}
"""What stands before and after the text of an element."""
_BREAKS = re.compile(rf"[ \n]?{_BREAK}[{_BREAK} ]*")
_SPACE = re.compile(r"\s+")


class _Element(NamedTuple):
    start: int
    """The index of its first piece of text."""
    href: str


class _Text(HTMLParser):
    """Collects the text of a page, in the manner of Markdown."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._open: dict[str, list[_Element]] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        self._open.setdefault(tag, []).append(_Element(len(self.pieces), values.get("href") or ""))
        if tag in _AROUND and not self._open.get("pre", [])[: -1 if tag == "pre" else None]:
            self.pieces.append(_AROUND[tag][0])
        elif tag in ("br", "div"):
            self.pieces.append("\n")
        if "hidden" in values or tag == "template":
            self.pieces.append("(hidden) ")
        if tag == "img" and values.get("alt"):
            self.pieces.append(f"(image: {values['alt']})")

    def handle_endtag(self, tag: str) -> None:
        if not self._open.get(tag):
            return
        element = self._open[tag].pop()
        if tag in _DROPPED:
            del self.pieces[element.start :]  # Only now, so that one which never closes cannot swallow the page.
        elif self._open.get("pre"):
            return
        elif tag in _AROUND:
            self.pieces.append(_AROUND[tag][1])
        elif tag == "a" and element.href and not element.href.startswith("#"):
            self.pieces.insert(element.start, "[")
            self.pieces.append(f"]({element.href})")

    def handle_data(self, data: str) -> None:
        if not self._open.get("pre"):
            data = _SPACE.sub(" ", data)
        self.pieces.append(data)


def find(run: Run) -> Iterator[Span]:
    if not _MIN_CHARS <= len(run.text) <= _MAX_CHARS or not _was_fetched(run):
        return
    start = _START.search(run.text)
    if start is None:
        return
    end = _END.search(run.text, start.end())
    yield start.start(), end.end() if end else len(run.text)


def abridge(run: Run) -> str | None:
    parser = _Text()
    parser.feed(run.text)
    parser.close()
    text = _BREAKS.sub("\n", "".join(parser.pieces)).strip()
    if len(text) < _MIN_TEXT_CHARS:
        return None
    return gap(f"the markup, scripts and navigation of the HTML in {run.whole}") + "\n" + text


def _was_fetched(run: Run) -> bool:
    if run.intent.shows_source or run.intent.wanted or not run.context.call:
        return False
    arguments = str(run.context.call.arguments)
    if _OWN_SERVER.search(arguments):
        return False
    if run.intent.programs:
        return not _FETCHERS.isdisjoint(run.intent.programs)
    return "http" in arguments


KIND = Kind("html", find, abridge=abridge)
