"""Long strings in JSON: an encoded blob, a log, or a text with images and encoded links. Each stays a string."""

import re
from dataclasses import replace

import orjson

from headroom_core.compress import json_tree, terminal
from headroom_core.compress.kinds import logs, long_lines
from headroom_core.compress.kinds.base import TextRun, gap

_MIN_CHARS = 400
_MIN_LOG_LINES = 10
_PICTURE = re.compile(r"(?:<|\\u003c)picture.{100,900}?/picture(?:>|\\u003e)")
"""An image in a comment's Markdown, with an address for each colour scheme. Go's encoder escapes the brackets."""
_ENCODED_QUERY = re.compile(r"(?<=[?&=])(?:[\w.~*!'=&-]|%\w\w|\\u0026){120,}+", re.A)
"""A token, or a whole text in percent-encoding."""


def abridged(run: TextRun) -> str:
    """Returns the run's JSON with gaps in its long strings."""
    if len(run.text) < _MIN_CHARS:
        return run.text
    place = run.whole
    return json_tree.STRINGS.sub(lambda found: _abridged(found[0], run, place), run.text)


def _abridged(string: str, run: TextRun, place: str) -> str:
    if len(string) < _MIN_CHARS:
        return string
    string = long_lines.without_blobs(string, place)
    if "\\n" not in string:
        return string  # An address that is a value by itself is there to be used.
    string = _PICTURE.sub(gap(f"an image in {place}"), string)
    if "?" in string:
        string = _ENCODED_QUERY.sub(gap(f"a URL query in {place}"), string)
    if string.count("\\n") < _MIN_LOG_LINES or not json_tree.is_valid(string):
        return string
    lines = replace(run, text=terminal.plain(orjson.loads(string)), first_line=1, within=place)
    if not list(logs.KIND.find(lines)):
        return string
    return min(string, json_tree.string(logs.abridge(lines)), key=len)
