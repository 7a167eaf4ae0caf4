"""Text that the model can see, indexed so that a repeat of it is found quickly.

The same source line comes as `12<TAB>text` from one tool, `12:text` from another and `+text` from a third. So a line
is split into its gutter and its text, and only the text is compared. An index holds hashes, not lines: about 24 bytes
a line. They differ from process to process, but only their equality is ever used.
"""

import re
from array import array
from collections.abc import Iterator
from copy import copy
from functools import cached_property, lru_cache
from itertools import compress, count, repeat

from headroom_core.compress.json_tree import STRING
from headroom_core.wire.call import Call

WINDOW = 3
"""A repeat is noticed by this many equal lines in a row, or by one long line."""
_LONG_LINE = 200

# The year of a date and the hour of a clock are no line numbers.
_NUMBERED = re.compile(r"^(?: *+(\d{1,8}+)([\t→]|[:-](?!\d\d[:-]\d\d))|)(.*)", re.M)
_ANY_NUMBER = re.compile(r"\n *+\d++[\t→:-]")
_HUNK = re.compile(r"\n(?:@@|\*\*\* (?:Add|Update) File).*((?:\n[-+ ].*)++)")
_STRING = re.compile(rf"({STRING})|\".*+", re.S)
"""The second branch ends the search at a string that never closes, which would otherwise be scanned many times."""
STRING_LINES = 8
"""From this many lines on, a JSON string is a passage."""
_STRING_START = 40
_RECENT_CHARS = 50_000
NO_NUMBER = -1


class Passage:
    def __init__(self, text: str, part: str = "") -> None:
        self.part = part
        """What a note says before the call's name, if this is not the call's whole result."""
        numbers, marks, texts = _split(text)
        self.numbers = array("i", numbers)
        self.marks = "".join(marks)
        """Per line: what follows its number, or its sign in a diff, or "." for neither."""
        self.lines = array("q", map(hash, texts))
        self.windows = array("q", map(hash, zip(*(texts[n:] for n in range(WINDOW)), strict=False)))
        self.windows.extend(repeat(0, len(texts) - len(self.windows)))
        for position in compress(count(), map(_LONG_LINE.__le__, map(len, texts))):
            self.windows[position] = self.lines[position]

    @cached_property
    def repeats_numbers(self) -> bool:
        """As it does when it holds several files."""
        return len({NO_NUMBER, *self.numbers}) - 1 < len(self.numbers) - self.numbers.count(NO_NUMBER)

    def has_twin(self, line: int, end: int) -> bool:
        """Whether another of the lines before `end` has the same number and text."""
        return self.repeats_numbers and self._seconds.get((self.numbers[line], self.lines[line]), end) < end

    @cached_property
    def _seconds(self) -> dict[tuple[int, int], int]:
        """Where a number comes with the same text for the second time."""
        firsts: dict[tuple[int, int], int] = {}
        seconds: dict[tuple[int, int], int] = {}
        for line, pair in enumerate(zip(self.numbers, self.lines, strict=True)):
            if pair[0] != NO_NUMBER and firsts.setdefault(pair, line) != line:
                seconds.setdefault(pair, line)
        return seconds


def passage_of(text: str) -> Passage:
    """A result is indexed to find its repeats, and mostly the same text is a target soon after."""
    # A copy, because a repeat within one passage is told by identity.
    return copy(_recent(text)) if len(text) <= _RECENT_CHARS else Passage(text)


_recent = lru_cache(maxsize=32)(Passage)


def passages_in(call: Call) -> Iterator[Passage]:
    """What the agent itself wrote in a call: a file, an edit, a patch, a script."""
    arguments = call.arguments if isinstance(call.arguments, dict) else {"input": call.arguments}
    for field, value in arguments.items():
        if isinstance(value, str) and value.count("\n") >= WINDOW:
            yield Passage(value, f"your {field} in ")


def strings_in(text: str) -> Iterator[Passage]:
    """The JSON strings of many lines. A note names one by its start, so of those that start alike only the first."""
    found: dict[str, Passage] = {}
    for string in _STRING.findall(text) if "\\n" in text else ():
        if passage := passage_of_string(string):
            found.setdefault(passage.part, passage)
    return iter(found.values())


def passage_of_string(string: str) -> Passage | None:
    if string.count("\\n") < STRING_LINES:
        return None
    return Passage("\n".join(lines_of_string(string)), f"the first string that starts {string[:_STRING_START]}… in ")


def lines_of_string(string: str) -> list[str]:
    """The lines of a JSON string, spelled as they are in it."""
    # JSON holds no raw NUL, which can therefore stand in for an escaped backslash.
    return [line.replace("\0", "\\\\") for line in string[1:-1].replace("\\\\", "\0").split("\\n")]


def _split(text: str) -> tuple[list[int], list[str], list[str]]:
    if _ANY_NUMBER.search(text):
        digits, separators, texts = map(list, zip(*_NUMBERED.findall(text), strict=True))
        numbers = [int(number) if number else NO_NUMBER for number in digits]
        marks = [separator or "." for separator in separators]
    else:
        texts = text.split("\n")
        numbers, marks = [NO_NUMBER] * len(texts), ["."] * len(texts)
    line = offset = 0
    for hunk in _HUNK.finditer(text):
        line += text.count("\n", offset, hunk.start(1) + 1)
        offset = hunk.start(1) + 1
        signed = hunk[1][1:].split("\n")
        span = slice(line, line + len(signed))
        numbers[span] = [NO_NUMBER] * len(signed)
        marks[span] = [row[0] for row in signed]
        texts[span] = [row[1:] for row in signed]
    return numbers, marks, texts
