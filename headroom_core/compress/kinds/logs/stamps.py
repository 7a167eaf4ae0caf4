"""The job name and timestamp that a CI system or container runtime puts in front of every line that it collects.

They say when a line was collected, at about 18 tokens a line. A program's own timestamps are content, and stay.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from headroom_core.compress.kinds.base import gap

STAMP = re.compile(r"((?:[^\t\n]{1,200}+\t){2}|)\ufeff?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.\d{6,9}Z(?: |(?=\r?$))")
_MIN_LINES = 20
_MIN_SHARE = 0.8


@dataclass(frozen=True)
class Unstamped:
    lines: list[str]
    jobs: list[str]
    """Per line, what stood before its timestamp. Empty if the log has no job names."""
    note: str = ""

    def with_jobs(self, lines: Iterable[str], hidden: Iterable[str | None]) -> Iterator[str]:
        """Puts a job's name back on the first of its lines that is shown."""
        if not self.jobs:
            yield from lines
            return
        named = ""
        for line, job, why in zip(lines, self.jobs, hidden, strict=True):
            yield line if job == named else job + line
            named = job if why is None else named


def unstamp(lines: list[str]) -> Unstamped:
    matches = list(map(STAMP.match, lines))
    stamps = [stamp for stamp in matches if stamp]
    if len(stamps) < max(_MIN_LINES, _MIN_SHARE * len(lines)):
        return Unstamped(lines, [])
    bare = [line[stamp.end() :] if stamp else line for line, stamp in zip(lines, matches, strict=True)]
    what = f"each line's timestamp ({stamps[0][2]}Z to {stamps[-1][2]}Z)"
    if not stamps[0][1]:
        return Unstamped(bare, [], gap(what))
    return Unstamped(bare, [stamp[1] if stamp else "" for stamp in matches], gap(f"{what} and repeated job names"))
