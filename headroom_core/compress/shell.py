"""A shell command line, split far enough to tell which programs it runs and on what.

It has to take any dialect and any broken quoting, which `shlex` does not, and is never used to run anything.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_HEREDOC = re.compile(r"<<-? ?['\"]?(\w+)['\"]?(.*)(?s:.*?)(?:\n\t*\1$|\Z)", re.M)
_TOKEN = re.compile(r"""&&|\|\||[|;\n()`]|(?:'[^']*+'|"(?:[^"\\]|\\.)*+"|\\\n|[^\s|;()`&]|&(?!&))++""")
_SEPARATORS = frozenset(["&&", "||", ";", "\n", "(", ")", "`"])
_PRELUDE = re.compile(r"\w+=.*|env|sudo|time|timeout|command|exec|do|then|else|if|[{!]|\d+[sm]?|-.*", re.S)
_RUNS_A_SCRIPT = frozenset(["bash", "sh", "zsh", "ssh", "pwsh", "powershell", "cmd", "docker", "kubectl"])


class Command(NamedTuple):
    program: str
    """Lower case, without folder or `.exe`."""
    words: list[str]
    """Its arguments, unquoted."""
    piped: bool
    """It filters another command's output."""


def commands(line: str, nested: bool = False) -> Iterator[Command]:
    words: list[str] = []
    piped = False
    for token in [*_TOKEN.findall(_HEREDOC.sub(r"<< \2", line)), ";"]:
        if token != "|" and token not in _SEPARATORS:
            if words or not _PRELUDE.fullmatch(token):
                words.append(token.strip("'\""))
        elif words:
            program = basename(words[0]).lower().removesuffix(".exe")
            yield Command(program, words[1:], piped)
            if program in _RUNS_A_SCRIPT and " " in words[-1] and not nested:
                yield from commands(words[-1], nested=True)
            words, piped = [], token == "|"


def basename(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]
