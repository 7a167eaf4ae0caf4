"""Output of grep and its kin. Every hit keeps its path, number and text; a path is said once, as ripgrep's heading."""

import re
from collections.abc import Iterator

from headroom_core.compress import long_lines
from headroom_core.compress.kind import Kind, Run, Span

_PATH = r"(?:[A-Za-z]:(?=[/\\]))?[^\s:]{1,400}?"
_HIT = re.compile(rf"({_PATH}):(\d++:.*)")
# A path may itself hold `-12-`, so this is only the fallback for a context line with no hit nearby.
_CONTEXT = re.compile(rf"({_PATH}(?:\.[A-Za-z]\w{{0,9}}|file))-(\d++-.*)")
_BLOCK = re.compile(r"^(?:[^\s:]{1,400}?(?::[/\\][^\s:]{1,400}?)?(?::\d++:|-\d++-).*(?:\n--\r?$)?(?:\n|\Z))++", re.M)
_FILE_LIKE = re.compile(r"[./\\][^\d]|file\Z")
_NUMBER = re.compile(r"-\d++-")

type _Row = tuple[str, str]
"""A path and the rest of its line; the path is "" for a line that is neither a hit nor context."""


def find(run: Run) -> Iterator[Span]:
    # Compilers print `path:line:` too, but their failures belong with the lines around them, in a log.
    if run.intent.searches or (run.intent.patterns and not run.intent.reads):
        for block in _BLOCK.finditer(run.text):
            yield block.start(), block.end() - block[0].endswith("\n")


def tidy(run: Run) -> str:
    return _grouped(_rows(run.text))


def abridge(run: Run) -> str | None:
    if max(map(len, run.text.split("\n"))) < long_lines.HUGE:
        return None
    rows = enumerate(_rows(run.text), run.first_line)
    return _grouped([(path, long_lines.cut(rest, number, run.intent.patterns)) for number, (path, rest) in rows])


def _rows(text: str) -> list[_Row]:
    rows: list[_Row] = []
    path = ""
    for line in text.split("\n"):
        if path and line.startswith(path) and _NUMBER.match(line, len(path)):
            rows.append((path, line[len(path) + 1 :]))
            continue
        # `a.py-3-x:4:` is context and `a-3-b.py:4:` is a hit: whichever ends a file name first is right.
        readings = [m for m in (_HIT.match(line), _CONTEXT.match(line)) if m and _FILE_LIKE.search(m[1])]
        if readings:
            path, rest = min(readings, key=lambda reading: reading.end(1)).groups()
            rows.append((path, rest))
        else:
            rows.append(("", line))
    return rows


def _grouped(rows: list[_Row]) -> str:
    groups: list[tuple[str, list[str]]] = []
    for path, rest in rows:
        last = groups[-1][0] if groups else ""
        if last and not path and rest.rstrip("\r") == "--":
            continue  # The jump in the numbers says the same.
        if groups and _same_file(path, last):
            groups[-1] = (max(path, last, key=len), groups[-1][1])
            groups[-1][1].append(rest)
        else:
            groups.append((path, [rest]))
    return "\n".join(_group(path, lines) for path, lines in groups)


def _group(path: str, lines: list[str]) -> str:
    if not path:
        return "\n".join(lines)
    if len(lines) == 1:
        return path + lines[0].lstrip("0123456789")[0] + lines[0]
    return "\n".join([path, *lines])


def _same_file(a: str, b: str) -> bool:
    """Claude Code prints hits with a relative path and their context with an absolute one."""
    if a == b:
        return True
    short, long = sorted((a, b), key=len)
    return bool(short) and long.startswith("/") and not short.startswith("/") and long.endswith("/" + short)


KIND = Kind("search", find, tidy, abridge)
