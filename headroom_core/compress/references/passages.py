"""Text that the model can see, indexed so that a repeat of it is found quickly.

The same source line comes as `12<TAB>text` from one tool, `12:text` from another and `+text` from a third. So a line
is split into its gutter and its text, and only the text is compared. An index holds hashes, not lines: about 24 bytes
a line. They differ from process to process, but only their equality is ever used.
"""

import re
from array import array
from copy import copy
from functools import lru_cache
from itertools import repeat

import orjson

from headroom_core.compress.json_tree import STRINGS, is_valid
from headroom_core.wire.call import Call

NO_NUMBER = -1
NO_MARK = "."
WINDOW = 3
"""The number of equal lines in a row by which a repeat is noticed."""
MAX_LINES = 30_000
"""A longer text is not indexed. It is more than any client sends by default."""
STRING_LINES = 8
"""The number of lines from which a JSON string is a passage."""
IN_A_STRING = "a JSON string in "

_NUMBERED = re.compile(r"^(?: *+(\d{1,8}+)([\t→]|[:-](?!\d\d[:-]\d\d))|)(.*)", re.M)
"""A line's number, separator and text. The year of a date and the hour of a clock are no line numbers."""
_ANY_NUMBER = re.compile(r"\n *+\d++[\t→:-]")
_HUNK = re.compile(r"\n(?:@@|\*\*\* (?:Add|Update) File).*((?:\n(?:[-+ ]|\[\w+ [-\w ]+ not repeated).*)++)")
"""The signed lines of a diff or a patch. In a view they go on after a back-reference."""
_RECENT_CHARS = 50_000


class Passage:
    """The index of one text."""

    def __init__(self, text: str, part: str = "") -> None:
        numbers, marks, texts = _split(text)
        self.part = part
        """What a note says before the call's name, if this is not the call's output."""
        self.numbers = array("i", numbers)
        self.marks = "".join(marks)
        """For each line: what follows its number, or its sign in a diff, or `NO_MARK`."""
        self.lines = array("q", map(hash, texts))
        self.windows = array("q", map(hash, zip(*(texts[n:] for n in range(WINDOW)), strict=False)))
        """For each line, the hash of the `WINDOW` lines from it on, or 0 near the end."""
        self.windows.extend(repeat(0, len(texts) - len(self.windows)))


def of_text(text: str) -> Passage:
    """Returns the index of an output. It is built to find the output's repeats, and kept to make it a target."""
    if len(text) <= _RECENT_CHARS:
        return copy(_recent(text))  # A copy, because a repeat within one passage is told by identity.
    if text.count("\n") < MAX_LINES:
        return Passage(text)
    return Passage("")


_recent = lru_cache(maxsize=8)(Passage)


def in_call(call: Call) -> list[Passage]:
    """Returns what the agent itself wrote in a call: a file, an edit, a patch, a script."""
    texts = []
    if isinstance(call.arguments, dict):
        texts = [(field, value) for field, value in call.arguments.items() if isinstance(value, str)]
    elif isinstance(call.arguments, str):
        texts = [("input", text) for text in (call.arguments, *_quoted_in(call.arguments))]
    return [Passage(text, f"your {field} in ") for field, text in texts if WINDOW <= text.count("\n") < MAX_LINES]


def _quoted_in(script: str) -> list[str]:
    """Returns the texts that a script holds as strings with escaped line breaks, as code mode does its patches."""
    return [orjson.loads(string) for string in STRINGS.findall(script) if "\\n" in string and is_valid(string)]


def in_strings(text: str) -> tuple[Passage, ...]:
    """Returns the JSON strings of many lines in an output."""
    if text.count("\\n") < STRING_LINES:
        return ()
    strings = [string for string in STRINGS.findall(text) if STRING_LINES <= string.count("\\n") < MAX_LINES]
    return tuple(of_string(lines_of_string(string)) for string in strings)


def of_string(lines: list[str]) -> Passage:
    return Passage("\n".join(lines), IN_A_STRING)


def lines_of_string(string: str) -> list[str]:
    """Returns the lines of a JSON string, spelled as they are in it."""
    # JSON holds no raw NUL, which can therefore stand in for an escaped backslash.
    return [line.replace("\0", "\\\\") for line in string[1:-1].replace("\\\\", "\0").split("\\n")]


def _split(text: str) -> tuple[list[int], list[str], list[str]]:
    """Returns the number, the mark and the text of each line."""
    if _ANY_NUMBER.search(text):
        digits, separators, texts = map(list, zip(*_NUMBERED.findall(text), strict=True))
        numbers = [int(number or NO_NUMBER) for number in digits]
        marks = [separator or NO_MARK for separator in separators]
    else:
        texts = text.split("\n")
        numbers = [NO_NUMBER] * len(texts)
        marks = [NO_MARK] * len(texts)
    line = 0
    offset = 0
    for hunk in _HUNK.finditer(text):
        line += text.count("\n", offset, hunk.start(1) + 1)
        offset = hunk.start(1) + 1
        signed = hunk[1][1:].split("\n")
        span = slice(line, line + len(signed))
        numbers[span] = [NO_NUMBER] * len(signed)
        marks[span] = [row[0] for row in signed]
        texts[span] = [row[1:] for row in signed]
    return numbers, marks, texts
