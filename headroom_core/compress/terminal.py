"""What only a terminal would act on: colour codes, and lines that overwrite themselves."""

import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-9;:?]{0,40}+[A-Za-z]|\]8;[^\x07\x1b\n]{0,2000}+(?:\x07|\x1b\\)|\([0AB])")
# Some log viewers spell the escape character out.
_SPELLED_COLOUR = re.compile(r"\^\[\[[0-9;]{0,40}+[mK]")
_NOT_LETTERS = re.compile(r"[\W\d_]+")


def plain(text: str) -> str:
    """The same lines with the same text, without colours."""
    return _ESCAPE.sub("", text)


def settled_lines(text: str) -> list[str]:
    """One entry for each line of `text`, without the states that a counter or a bar went through."""
    lines = _SPELLED_COLOUR.sub("", text).split("\n")
    return [_settle(line) if "\r" in line else line for line in lines]


def _settle(line: str) -> str:
    states = [state for state in line.split("\r") if state.strip()]
    if len(states) < 2:
        return "".join(states)
    # A state with other words than the next one is a message, which a terminal would have hidden by accident.
    words = [_NOT_LETTERS.sub("", state)[:12] for state in states]
    return "\r".join(state for state, own, after in zip(states, words, [*words[1:], None], strict=True) if own != after)
