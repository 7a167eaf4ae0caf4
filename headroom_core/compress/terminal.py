"""What only a terminal would act on: colour codes, and lines that overwrite themselves."""

import re

from headroom_core.compress.kinds.base import Run, gap

# A move to another column stays: it may be all that parts two words.
_ESCAPE = re.compile(r"\x1b(?:\[[0-9;:?]{0,40}+[mKJAFhl]|\[[01]?G|\([0AB])")
_SPELLED_COLOUR = re.compile(r"\^\[\[[0-9;]{0,40}+[mK]")
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_MIN_STATES = 4


def is_coloured(run: Run) -> bool:
    """In a file's own lines an escape is content. A tool that colours hits or a diff starts its lines with one."""
    if run.intent.reads or "\x1b" not in run.text:
        return False
    quotes_files = run.intent.searches or run.intent.diffs
    return not quotes_files or run.text.startswith("\x1b") or "\n\x1b" in run.text


def plain(text: str) -> str:
    """The same lines with the same text, without colours."""
    return _ESCAPE.sub("", text)


def unspelled(text: str) -> str:
    """Some log viewers print the escape character as `^[`. That could be content, so it goes only from a log."""
    return _SPELLED_COLOUR.sub("", text)


def settled_lines(run: Run) -> list[str]:
    """One entry for each line of the run, without the states that a counter or a bar went through."""
    lines = enumerate(unspelled(run.text).split("\n"), run.first_line)
    return [_settle(line, number) if line.count("\r") >= _MIN_STATES else line for number, line in lines]


def _settle(line: str, number: int) -> str:
    states = [state for state in line.split("\r") if state.strip()]
    # A state with other words than the next one is a message, which a terminal would have hidden by accident.
    words = [_NOT_LETTERS.sub("", state)[:12] for state in states]
    last = [state for n, state in enumerate(states) if words[n : n + 1] != words[n + 1 : n + 2]]
    settled = "\r".join(last) + " " + gap(f"{len(states) - len(last)} overwritten states of line {number}")
    return min(line, settled, key=len)
