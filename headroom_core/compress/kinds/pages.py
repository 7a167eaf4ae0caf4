"""A fetched web page becomes its text and links. HTML that was read from a file is source, and stays.

Nothing guesses at which text matters: only scripts, styles, drawings and `<nav>` go with the markup.
"""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import NamedTuple

from headroom_core.compress.codes import CompressorName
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
        self._pieces: list[str] = []
        self._open: dict[str, list[_Element]] = {}

    def of(self, page: str) -> str:
        """Returns the text. What follows a tag that never ends stays as it is: `close` would take quadratic time."""
        self.feed(page)
        if not self._open.get("script") and not self._open.get("style"):
            self._pieces.append(self.rawdata)
        return _BREAKS.sub("\n", "".join(self._pieces)).strip()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        is_preformatted = bool(self._open.get("pre"))
        self._open.setdefault(tag, []).append(_Element(len(self._pieces), values.get("href") or ""))
        if tag in _AROUND and not is_preformatted:
            self._pieces.append(_AROUND[tag][0])
        elif tag in ("br", "div"):
            self._pieces.append("\n")
        if "hidden" in values or tag == "template":
            self._pieces.append("(hidden) ")
        if tag == "img" and values.get("alt"):
            self._pieces.append(f"(image: {values['alt']})")

    def handle_endtag(self, tag: str) -> None:
        if not self._open.get(tag):
            return
        element = self._open[tag].pop()
        if tag in _DROPPED:
            del self._pieces[element.start :]  # Only now, so that one which never closes cannot swallow the page.
        elif self._open.get("pre"):
            return
        elif tag in _AROUND:
            self._pieces.append(_AROUND[tag][1])
        elif tag == "a" and element.href and not element.href.startswith("#"):
            self._pieces.insert(element.start, "[")
            self._pieces.append(f"]({element.href})")

    def handle_data(self, data: str) -> None:
        if not self._open.get("pre"):
            data = _SPACE.sub(" ", data)
        self._pieces.append(data)


def find(run: Run) -> Iterator[Span]:
    if not _MIN_CHARS <= len(run.text) <= _MAX_CHARS or not _was_fetched(run):
        return
    start = _START.search(run.text)
    if start is None:
        return
    end = _END.search(run.text, start.end())
    yield start.start(), end.end() if end else len(run.text)


def abridge(run: Run) -> str | None:
    try:
        text = _Text().of(run.text)
    except AssertionError:  # The parser's way of refusing a malformed `<![`.
        return None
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


KIND = Kind(CompressorName.HTML, find, abridge=abridge)
