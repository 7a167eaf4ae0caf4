"""Events as text, for the terminal and for mitmweb. Each line from traffic stands behind a gutter."""

import sys
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from headroom_core.conversation.audit import Change
from headroom_core.usage.manifest import THINKING, Action
from headroom_mitm.audit import passages, words
from headroom_mitm.audit.comparison import Fate, Stretch
from headroom_mitm.audit.events import AuditEvent, Topic, heading
from headroom_mitm.audit.passages import SIGNS, visible
from headroom_mitm.report.wording import counted

MIN_ROOM = 400
MOST_UNCHANGED = 6
"""A longer stretch of unchanged lines is not printed a second time."""


def body(event: AuditEvent, room: int = sys.maxsize) -> Iterator[str]:
    """The lines under an event's title. Each of its texts is clipped to about `room` characters."""
    if event.topic is Topic.TRIM:
        yield from _trim(event.changes, room)
        return
    for change in event.changes:
        yield from _edit(change, room)


def _edit(change: Change, room: int) -> Iterator[str]:
    if not change.sent:
        yield passages.GONE
        if change.original:
            yield f"└ as it was: {passages.show_command(change)}"
        return
    yield "─── as the model saw it"
    yield from _quoted(change.sent, room)
    if stretches := passages.stretches_of(change):
        yield f"─── as it was: {', '.join(passages.legend(stretches).values())}"
        yield from _original(change, [stretch for stretch in stretches if stretch.original], room)
    elif change.line.action is not Action.ANSWERED:
        yield f"─── as it was: {passages.GONE}"


def _original(change: Change, stretches: Sequence[Stretch], room: int) -> Iterator[str]:
    width = len(str(stretches[-1].last))
    share = max(room // len(stretches), MIN_ROOM)
    for stretch in stretches:
        if stretch.fate is Fate.KEPT and len(stretch.original) > MOST_UNCHANGED and len(change.sent) < room:
            yield f"{'':{width}} ┆ lines {stretch.first}-{stretch.last} are as above"
            continue
        if stretch.fate in (Fate.OMITTED, Fate.CUT):
            yield f"{'':{width}} ┌ {passages.show_command(change, stretch)}"
        shown, rest = _clipped(stretch.original, share)
        for number, line in enumerate(shown, stretch.first):
            yield f"{number:{width}} {SIGNS[stretch.fate]} {visible(line)}"
        if rest:
            yield f"{'':{width}} └ {rest}, to line {stretch.last}"


def _trim(changes: Sequence[Change], room: int) -> Iterator[str]:
    """What went, and only then what stands in its place. The originals are too many to print."""
    for change in changes:
        sign = SIGNS[Fate.ADDED if change.line.action is Action.WHOLE else Fate.OMITTED]
        yield f"{sign} {heading(change)} · {words.edit(change.line)}"
    for change in changes:
        if change.line.tool == THINKING:
            yield f"─── {heading(change)}, as it was"
            yield from _reasoning(change, room)
        elif change.sent:
            yield f"─── {heading(change)}, as the model now sees it"
            yield from _quoted(change.sent, room)
        if command := passages.show_command(change):
            yield f"└ as it was: {command}"


def _reasoning(change: Change, room: int) -> Iterator[str]:
    if change.original is None:
        yield passages.GONE
    elif change.original.strip():
        yield from _quoted(change.original, room)
    else:
        yield passages.UNREADABLE


def _quoted(text: str, room: int) -> Iterator[str]:
    shown, rest = _clipped(text.split("\n"), room)
    for line in shown:
        yield f"│ {visible(line)}"
    if rest:
        yield f"└ {rest}"


def _clipped(lines: Sequence[str], room: int) -> tuple[Sequence[str], str]:
    """As many of these lines as there is room for, or the start of the first, and words for the rest."""
    ends = list(accumulate(len(line) + 1 for line in lines))
    count = bisect_right(ends, room)
    if count == len(lines):
        return lines, ""
    if count:
        return lines[:count], f"{counted(len(lines) - count, 'more line')} not shown here"
    return [lines[0][:room]], f"{counted(ends[-1] - 1 - room, 'more character')} not shown here"
