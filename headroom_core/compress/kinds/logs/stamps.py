"""The job name and timestamp that a CI system or container runtime puts in front of every line that it collects.

They say when a line was collected, at about 18 tokens a line. A program's own timestamps are content, and stay.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from headroom_core.compress.kinds.base import gap

STAMP = re.compile(r"((?:[^\t\n]{1,200}+\t){2}|)\ufeff?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.\d{6,9}Z(?: |(?=\r?$))")
MIN_LINES = 10
_MIN_SHARE = 0.5


@dataclass(frozen=True)
class Unstamped:
    """A log without its stamps."""

    lines: list[str]
    jobs: list[str]
    """For each line, what stood before its timestamp. The list is empty if the log has no job names."""
    note: str = ""
    """The gap note for the stamps, if there were any."""

    def with_jobs(self, lines: Sequence[str], hidden: Sequence[str | None]) -> Sequence[str]:
        """Returns the lines with a job's name back on the first of its lines that is shown."""
        if not self.jobs:
            return lines
        view = []
        named = ""
        for line, job, why in zip(lines, self.jobs, hidden, strict=True):
            view.append(line if job == named else job + line)
            if why is None:
                named = job
        return view


def unstamp(lines: list[str]) -> Unstamped:
    stamps = {n: stamp for n, stamp in enumerate(map(STAMP.match, lines)) if stamp}
    if len(stamps) < max(MIN_LINES, _MIN_SHARE * len(lines)):
        return Unstamped(lines, [])
    bare = list(lines)
    jobs = [""] * len(lines)
    for n, stamp in stamps.items():
        bare[n] = lines[n][stamp.end() :]
        jobs[n] = stamp[1]
    what = f"each line's timestamp (first {stamps[min(stamps)][2]}Z, last {stamps[max(stamps)][2]}Z)"
    if not any(jobs):
        return Unstamped(bare, [], gap(what))
    return Unstamped(bare, jobs, gap(f"{what} and repeated job names"))
