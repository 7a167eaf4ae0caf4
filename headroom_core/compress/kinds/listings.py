"""Lists of paths, as `find`, `git ls-files` and glob tools print them, or of pairs of them. Every entry stays."""

import re
from collections.abc import Iterator

from headroom_core.compress.kinds import prefixes
from headroom_core.compress.kinds.base import Kind, Run, Span

_ENTRY = r"(?=[^\s/\\]*+[/\\])\S++(?: \S++){0,2}+\r?$"
# An indented line right after a list would seem to be part of its last group.
_LIST = re.compile(rf"^{_ENTRY}(?:\n{_ENTRY}){{3,}}+", re.M)


def find(run: Run) -> Iterator[Span]:
    if not run.intent.reads:
        yield from (found.span() for found in _LIST.finditer(run.text) if not run.text.startswith("\n ", found.end()))


def tidy(run: Run) -> str:
    return "\n".join(prefixes.fold(run.text.split("\n")))


KIND = Kind("listing", find, tidy)
