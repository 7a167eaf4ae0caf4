"""Unified diffs. Every changed line of a file that a person wrote stays, with its context and its hunk header."""

import re
from collections.abc import Iterator

from headroom_core.compress import long_lines
from headroom_core.compress.kind import Kind, Run, Span, gap, line_range
from headroom_core.compress.shell import basename

_HEADER_WORDS = r"index |--- |\+\+\+ |(?:new|deleted) file |(?:old|new) mode |(?:dis)?similarity |rename |copy |Binary "
_BODY = r"(?:\n(?:[-+ \\].*|(?=\n[-+ ])))*+"
_HUNKS = rf"(?:\n@@.*{_BODY})"
_FILE = re.compile(
    rf"^(?:diff -.*(?:\n(?:{_HEADER_WORDS}).*)*+{_HUNKS}*+|--- .*\n\+\+\+ .*{_HUNKS}++|@@ -\d.*{_BODY}{_HUNKS}*+)", re.M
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


def find(run: Run) -> Iterator[Span]:
    if run.intent.diffs:
        yield from (piece.span() for piece in _PIECE.finditer(run.text) if _CHANGE.search(piece[0]))
    elif "@@ -" in run.text and not run.intent.reads:
        yield from (file.span() for file in _FILE.finditer(run.text))


def tidy(run: Run) -> str:
    return _SAME_PATHS.sub(r"diff --git a/\1 b/\1\n\2\3", run.text)


def abridge(run: Run) -> str | None:
    found = _PATH.match(run.text)
    if not found or not _GENERATED.search(found[1]) or not (start := run.text.find("\n@@") + 1):
        return None
    header, hunks = run.text[:start], run.text[start:]
    first = run.first_line + header.count("\n")
    size = hunks.count("\n") + 1
    # A call that names the file wants to see it.
    if size < _FOLD_LINES or (run.context.call and basename(found[1]) in str(run.context.call.arguments)):
        return long_lines.abridge(run)
    added, removed = hunks.count("\n+"), hunks.count("\n-")
    return header + gap(f"{line_range(first, first + size - 1)} (generated file, +{added} -{removed})")


KIND = Kind("diff", find, tidy, abridge)
