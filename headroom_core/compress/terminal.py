"""What only a terminal would act on: colour codes, and lines that overwrite themselves."""

import re
from dataclasses import replace
from itertools import pairwise

from headroom_core.compress.kinds.base import TextRun, gap
from headroom_core.compress.signals import TROUBLE, signal_of

NOTE = "[colour codes removed]"
"""The sign that the program printed more than the view shows, for an agent that is working on its colours."""

_COLOUR = re.compile(r"\x1b(?:\[[0-9;:?]{0,40}+[mKJhl]|\[[01]?G|\([0AB])")
"""Colours, erasing and modes. A move of the cursor stays: it may be all that parts two words, or two screens."""
_SPELLED_COLOUR = re.compile(r"\^\[\[[0-9;]{0,40}+[mK]")
_COUNTER = re.compile(r"\d ?%|\d/\d|\d ?[kKMG]i?B|[━█=#]{3}")
_NOT_LETTERS = re.compile(r"[\W\d_]+|(?<=\d) ?[kKMG]?i?B|(?<=\d)[hms]\b")
_MIN_STATES = 4


def without_colours(run: TextRun) -> TextRun:
    """Returns the run without its colour codes, unless they may be a file's own content."""
    if run.context.call is None or run.intent.reads or "\x1b" not in run.text:
        return run
    # A tool that colours hits or a diff starts its lines with a code.
    quotes_files = run.intent.searches or run.intent.diffs
    if quotes_files and not run.text.startswith("\x1b") and "\n\x1b" not in run.text:
        return run
    return replace(run, text=plain(run.text))


def plain(text: str) -> str:
    """Returns the same lines with the same text, without colours."""
    return _COLOUR.sub("", text)


def unspelled(text: str) -> str:
    """Returns a log without the colours whose escape character a viewer printed as `^[`."""
    return _SPELLED_COLOUR.sub("", text)


def settled(line: str, place: str) -> str:
    """Returns a line without the states that its counter or bar went through. `place` names it in the gap note."""
    if line.count("\r") < _MIN_STATES:
        return line
    states = [state for state in line.split("\r") if state.strip()]
    kept = [state for state, following in pairwise([*states, ""]) if not _is_overwritten(state, following)]
    view = "\r".join(kept) + " " + gap(f"{len(states) - len(kept)} overwritten states of {place}")
    return min(line, view, key=len)


def _is_overwritten(state: str, following: str) -> bool:
    """Anything but a counter is a message: a terminal would hide it by accident, or the lines end in CR alone."""
    if not _COUNTER.search(state) or _NOT_LETTERS.sub("", state) != _NOT_LETTERS.sub("", following):
        return False
    return signal_of(state) not in TROUBLE
