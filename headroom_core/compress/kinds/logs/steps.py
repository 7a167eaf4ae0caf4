"""The steps of a job, as far as its log shows them: where each starts, and which lines only echo its script."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, pairwise

_GROUP = re.compile(r"##\[group\]Run ")
_ENDS_SCRIPT = re.compile(r"shell: |with:\s*$|env:\s*$|(##\[endgroup\])")
_SECTION = re.compile(r"##\[section\]Starting: |\[Pipeline\] (?:sh|bat)\b|#!/bin/\w+ -")
_PROMPT = re.compile(r"\$ \S")
_COMMAND = re.compile(r"(?:[$+>]|\+\+|\[command\]) ?[\w./]")
_COMMAND_REACH = 2
"""Commands that stay before a stop. The very last is often the shell's own `exit`."""


class Steps:
    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self.scripts = list(self._scripts())
        """GitHub prints a step's script first. An `echo "Error: …"` in there has not happened."""
        # Inside a CI system's section, a prompt is only a package manager naming its script.
        self._starts = [s.start for s in self.scripts] or self._matching(_SECTION) or self._matching(_PROMPT)

    def start_of(self, line: int) -> int:
        """0 where the log shows none."""
        index = bisect_left(self._starts, line)
        return self._starts[index - 1] if index else 0

    def commands_before(self, stops: Iterable[int]) -> Iterator[tuple[int, int]]:
        """For each stop, the line that names its step and the last commands that the step echoed."""
        commands = self._matching(_COMMAND)
        for stop in stops:
            start, index = self.start_of(stop), bisect_left(commands, stop)
            yield stop, start
            yield from ((stop, n) for n in commands[max(index - _COMMAND_REACH, 0) : index] if n > start)

    def _scripts(self) -> Iterator[range]:
        """A step may open a "Run tests" group of its own, around real output. That has no settings after it."""
        for start, end in pairwise([*self._matching(_GROUP), len(self._lines)]):
            for n in range(start + 1, end):
                if found := _ENDS_SCRIPT.match(self._lines[n]):
                    if not found[1] or n == start + 1:
                        yield range(start, n)
                    break

    def _matching(self, pattern: re.Pattern[str]) -> list[int]:
        return list(compress(count(), map(pattern.match, self._lines)))
