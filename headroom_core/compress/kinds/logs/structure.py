"""How a log is built: the steps of its job, the heading over each line, and whether its lines are a table's rows."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, pairwise

from headroom_core.compress.signals import is_record

_GROUP = re.compile(r"##\[group\]Run ")
_ENDS_SCRIPT = re.compile(r"shell: |with:\s*$|env:\s*$|(##\[endgroup\])")
_SECTION = re.compile(r"##\[section\]Starting: |\[Pipeline\] (?:sh|bat)\b|#!/bin/\w+ -")
_PROMPT = re.compile(r"\$ \S")
_COMMAND = re.compile(r"(?:[$+>]|\+\+|\[command\]) ?[\w./]")
_COMMANDS_BEFORE_A_STOP = 2
"""The very last command is often the shell's own `exit`."""

_BANNER = re.compile(r"(?:==> |[-=#*_─━═]{2,}+ ?)[^\W_]|##\[(?:group\]Run |section\]Starting)|\S.{0,80}:\s*$")
"""A line that opens a record: `==> a.log <==`, `=== pod ===`, a step, or a name and a colon."""
_TABLE_HEADER = re.compile(
    r"[ +|]*+[-─]{2,}+(?:[ +|┼]++[-─]{2,}+)++[ +|]*+\r?$| *+\w[\w()-]*+(?:(?:  ++|\t)\w\S*+)++\s*+$"
)
"""The rule under the names of a table's columns, or those names themselves."""


class Steps:
    """The steps of a job, as far as its log shows them."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self.scripts = list(self._scripts())
        """The lines that only echo a step's script, as GitHub does first. An `echo "Error: …"` there is no error."""
        # Inside a CI system's section, a prompt is only a package manager naming its script.
        self._starts = [script.start for script in self.scripts] or self._matching(_SECTION) or self._matching(_PROMPT)

    def start_of(self, line: int) -> int:
        """Returns the first line of a line's step, or 0 where the log shows none."""
        index = bisect_left(self._starts, line)
        if index == 0:
            return 0
        return self._starts[index - 1]

    def commands_before(self, stops: Iterable[int]) -> Iterator[tuple[int, int]]:
        """Yields each stop with the line that names its step, and with the last commands that the step echoed."""
        commands = self._matching(_COMMAND)
        for stop in stops:
            start = self.start_of(stop)
            yield stop, start
            index = bisect_left(commands, stop)
            for command in commands[max(index - _COMMANDS_BEFORE_A_STOP, 0) : index]:
                if command > start:
                    yield stop, command

    def _scripts(self) -> Iterator[range]:
        """A step may open a "Run tests" group of its own, around real output. That has no settings after it."""
        for start, end in pairwise([*self._matching(_GROUP), len(self._lines)]):
            for n in range(start + 1, end):
                found = _ENDS_SCRIPT.match(self._lines[n])
                if found is None:
                    continue
                if not found[1] or n == start + 1:
                    yield range(start, n)
                break

    def _matching(self, pattern: re.Pattern[str]) -> list[int]:
        return list(compress(count(), map(pattern.match, self._lines)))


def parents(lines: Sequence[str]) -> list[int | None]:
    """Returns for each line the nearest one above it that is indented less."""
    found: list[int | None] = []
    open_lines: list[tuple[int, int]] = []
    for n, line in enumerate(lines):
        if not line.strip():
            found.append(None)
            continue
        indent = len(line) - len(line.lstrip())
        while open_lines and open_lines[-1][0] >= indent:
            open_lines.pop()
        found.append(open_lines[-1][1] if open_lines else None)
        open_lines.append((indent, n))
    return found


def headings(lines: Sequence[str]) -> list[int | None]:
    """Returns for each line the one that says whose it is: its parent, else its paragraph's first, else a banner.

    A banner's own heading is the last banner of another style, so that "Errors:" still stands under "=== pod ===".
    """
    found = parents(lines)
    banner = None
    decorated = None
    paragraph = None
    for n, line in enumerate(lines):
        if not line.strip():
            paragraph = None
        elif found[n] is not None:
            continue
        elif _BANNER.match(line) and not is_record(line):
            if line[0].isalnum():
                found[n] = decorated
            else:
                decorated = n
            banner = n
            paragraph = n
        elif paragraph is None:
            found[n] = banner
            paragraph = n
        else:
            found[n] = paragraph
    return found


def has_table_header(lines: Sequence[str]) -> bool:
    """Returns whether the first line that looks like a logger's record stands under the header of a table."""
    for above, line in pairwise(["", *lines]):
        if is_record(line):
            return _TABLE_HEADER.match(above) is not None
    return False
