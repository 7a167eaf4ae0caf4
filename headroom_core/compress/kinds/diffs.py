"""Unified diffs. Every changed line of a file that a person wrote stays, with its context and its hunk header."""

import re
from collections import Counter
from collections.abc import Iterator

from headroom_core.compress.kinds import long_lines
from headroom_core.compress.kinds.base import Kind, Run, Span, gap, line_range
from headroom_core.compress.shell import basename

_HEADER_WORDS = r"index |--- |\+\+\+ |(?:new|deleted) file |(?:old|new) mode |(?:dis)?similarity |rename |copy |Binary "
_BODY = r"(?:\n(?:[-+ \\].*|(?=\n[-+ ])))*+"
_HUNKS = rf"(?:\n@@.*{_BODY})"
_FILE = re.compile(
    rf"^(?:diff -.*(?:\n(?:{_HEADER_WORDS}).*)*+{_HUNKS}*+|--- .*\n\+\+\+ .*{_HUNKS}++"
    rf"|(?:@@ -\d|Diff in ).*{_BODY}{_HUNKS}*+)",
    re.M,
)
# `tail`, or a client that cuts the middle out, leaves changed lines with no header. Plain `diff` prints none.
_PIECE = re.compile(rf"{_FILE.pattern}|^[-+ <>].*+(?:\n[-+ <>].*+)*+", re.M)
_CHANGE = re.compile(r"^(?:[-+<>]|diff )", re.M)
# These three lines say nothing that the first does not.
_SAME_PATHS = re.compile(
    r"\Adiff --git a/(.{1,400}?) b/\1\n((?:(?:new|deleted|old) .*\n)*)(index .*\n)?(?:--- .*\n\+\+\+ .*\n)"
)
_PATH = re.compile(r"\A(?:diff --git .* b/|diff .* |--- .*\n\+\+\+ )(\S+)")
_GENERATED = re.compile(
    r"(?:\.lock|-lock\.(?:json|ya?ml)|\.lock\.json|\.lockfile|go\.sum|\.min\.(?:js|css)|\.(?:js|css)\.map"
    r"|\.pb\.\w+|[._]generated\.\w+)\Z"
)
_FOLD_LINES = 20
_COUNTS = re.compile(r"@@ -\d++(?:,(\d{1,9}))? \+\d++(?:,(\d{1,9}))? @@")
_BREAK = re.compile(r"\A--- |\d \w++ truncated")
"""Another file's header, or a client's notice that it has cut the middle out."""


def find(run: Run) -> Iterator[Span]:
    if run.intent.diffs:
        yield from (piece.span() for piece in _PIECE.finditer(run.text) if _CHANGE.search(piece[0]))
    elif ("@@ -" in run.text or "Diff in " in run.text) and not run.intent.reads:
        yield from (file.span() for file in _FILE.finditer(run.text))


def tidy(run: Run) -> str:
    return _SAME_PATHS.sub(r"diff --git a/\1 b/\1\n\2\3", run.text)


def abridge(run: Run) -> str | None:
    found = _PATH.match(run.text)
    if not found or not _GENERATED.search(found[1]) or not (start := run.text.find("\n@@") + 1):
        return None
    lines, first = run.text.split("\n"), run.text.count("\n", 0, start)
    end = _end_of_hunks(lines, first)
    # A call that names the file wants to see it.
    if end - first < _FOLD_LINES or (run.context.call and basename(found[1]) in str(run.context.call.arguments)):
        return "\n".join([*long_lines.cut_each(lines[:end], run), *lines[end:]])
    signs = Counter(line[:1] for line in lines[first:end])
    where = line_range(run.first_line + first, run.first_line + end - 1)
    return "\n".join([*lines[:first], gap(f"{where} (generated file, +{signs['+']} -{signs['-']})"), *lines[end:]])


def _end_of_hunks(lines: list[str], first: int) -> int:
    """As far as their headers vouch for them. Whatever a command prints next may also start with a space or a sign."""
    end, old, new = first, 0, 0
    for number, line in enumerate(lines[first:], first):
        if _BREAK.search(line):
            break
        if counts := _COUNTS.match(line):
            old, new = (int(count or 1) for count in counts.groups())
        elif not line.startswith("\\"):
            old, new = old - (not line.startswith("+")), new - (not line.startswith("-"))
            if old < 0 or new < 0:
                break
            if old == new == 0 or line.startswith(("+", "-")):  # Context proves nothing in a hunk that was cut off.
                end = number + 1
    return end


KIND = Kind("diff", find, tidy, abridge)
