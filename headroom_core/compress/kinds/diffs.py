"""Unified diffs. Every changed line of a file that a person wrote stays, with its context and its hunk header."""

import re
from collections import Counter
from collections.abc import Iterator

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.intent.shell import basename
from headroom_core.compress.kinds import long_lines
from headroom_core.compress.kinds.base import Kind, Span, TextRun, gap

_HEADER_WORDS = r"index |--- |\+\+\+ |(?:new|deleted) file |(?:old|new) mode |(?:dis)?similarity |rename |copy |Binary "
_BODY = r"(?:\n(?:[-+ \\].*|(?=\n[-+ ])))*+"
_HUNKS = rf"(?:\n@@.*{_BODY})"
_RUSTFMT = r"Diff in .*(?:(?:\n .*){0,8}+\n[-+].*)*+(?:\n .*){0,3}+"
"""No header says how long its hunk is, and cargo's next lines start with spaces too."""
_FILE = re.compile(
    rf"^(?:diff -.*(?:\n(?:{_HEADER_WORDS}).*)*+{_HUNKS}*+|--- .*\n\+\+\+ .*{_HUNKS}++"
    rf"|@@ -\d.*{_BODY}{_HUNKS}*+|{_RUSTFMT})",
    re.M,
)
_PIECE = re.compile(rf"{_FILE.pattern}|^[-+ <>].*+(?:\n[-+ <>].*+)*+", re.M)
"""`tail`, or a client that cuts the middle out, leaves changed lines with no header. Plain `diff` prints none."""
_CHANGE = re.compile(r"^(?:[-+<>]|diff )", re.M)
_SAME_PATHS = re.compile(
    r"\Adiff --git a/(.{1,400}?) b/\1\n((?:(?:new|deleted|old) .*\n)*)(index .*\n)?(?:--- .*\n\+\+\+ .*\n)"
)
"""A header whose last two lines say nothing that its first does not."""
_PATH = re.compile(r"\A(?:diff --git .* b/|diff .* |--- .*\n\+\+\+ )(\S+)")
_GENERATED = re.compile(
    r"(?:\.lock|-lock\.(?:json|ya?ml)|\.lock\.json|\.lockfile|go\.sum|\.min\.(?:js|css)|\.(?:js|css)\.map"
    r"|\.pb\.\w+|[._]generated\.\w+)\Z"
)
_MIN_FOLDED_LINES = 20
_COUNTS = re.compile(r"@@ -\d++(?:,(\d{1,9}))? \+\d++(?:,(\d{1,9}))? @@")
_BREAK = re.compile(r"\A--- |\d \w++ truncated")
"""Another file's header, or a client's notice that it has cut the middle out."""


def find(run: TextRun) -> Iterator[Span]:
    if run.intent.diffs:
        yield from (piece.span() for piece in _PIECE.finditer(run.text) if _CHANGE.search(piece[0]))
    elif ("@@ -" in run.text or "Diff in " in run.text) and not run.intent.reads:
        yield from (file.span() for file in _FILE.finditer(run.text))


def tidy(run: TextRun) -> str:
    return _SAME_PATHS.sub(r"diff --git a/\1 b/\1\n\2\3", run.text)


def abridge(run: TextRun) -> str | None:
    """Returns the diff of a generated file with its hunks folded. A call that names the file wants to see them."""
    path = _PATH.match(run.text)
    if not path or not _GENERATED.search(path[1]) or "\n@@" not in run.text:
        return None
    lines = run.text.split("\n")
    first = run.text.count("\n", 0, run.text.index("\n@@") + 1)
    end = _end_of_hunks(lines, first)
    is_named = run.context.call is not None and basename(path[1]) in str(run.context.call.arguments)
    if is_named or end - first < _MIN_FOLDED_LINES:
        return "\n".join([*long_lines.cut_data(lines[:end], run), *lines[end:]])
    signs = Counter(line[:1] for line in lines[first:end])
    note = gap(f"{run.place(first, end - 1)} (generated file, +{signs['+']} -{signs['-']})")
    return "\n".join([*lines[:first], note, *lines[end:]])


def _end_of_hunks(lines: list[str], first: int) -> int:
    """Returns how far the hunks' headers vouch for them. What a command prints next may start with a sign too."""
    end = first
    old = 0
    new = 0
    for number, line in enumerate(lines[first:], first):
        if _BREAK.search(line):
            break
        counts = _COUNTS.match(line)
        if counts:
            old = int(counts[1] or 1)
            new = int(counts[2] or 1)
        elif not line.startswith("\\"):
            old -= not line.startswith("+")
            new -= not line.startswith("-")
            if old < 0 or new < 0:
                break
            if old == new == 0 or line.startswith(("+", "-")):  # Context proves nothing in a hunk that was cut off.
                end = number + 1
    return end


KIND = Kind(CompressorName.DIFF, find, tidy, abridge)
