"""A shell command line, split far enough to tell which programs it runs and on what.

It has to take any dialect and any broken quoting, which `shlex` does not, and is never used to run anything.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

_HEREDOC = re.compile(r"<<-? ?['\"]?(\w+)['\"]?(.*)((?s:.*?))(?:\n\t*\1$|\Z)", re.M)
_TOKEN = re.compile(r"""\#.*|&&|\|\||[|;\n()`]|(?:'[^']*+'|"(?:[^"\\]|\\.)*+"|\\\n|[^\s|;()`&]|&(?!&))++""")
_SUBSTITUTION = re.compile(r"\$\(([^()]++)\)")
_SEPARATORS = frozenset(["&&", "||", ";", "\n", "(", ")", "`"])
_AS_USER = re.compile(r"\bsudo -u \S+")
_PRELUDE = re.compile(r"\w+=.*|env|sudo|time|timeout|command|exec|do|then|else|if|[{!]|\d+[sm]?|-.*", re.S)
_SHELLS = frozenset(["bash", "sh", "zsh", "dash", "fish", "pwsh", "powershell", "cmd"])
_RUNS_A_SCRIPT = _SHELLS | {"ssh", "su", "adb", "docker", "kubectl"}
_MAX_DEPTH = 3


class Command(NamedTuple):
    program: str
    """Lower case, without folder or `.exe`."""
    words: list[str]
    """Its arguments, unquoted."""
    piped: bool
    """It filters another command's output."""


def commands(line: str, depth: int = 0) -> Iterator[Command]:
    """Those of a script that the line hands to a shell are among them."""
    if depth == _MAX_DEPTH:
        return
    words: list[str] = []
    piped = False
    for token in [*_TOKEN.findall(_AS_USER.sub("", _HEREDOC.sub(r"<< \2", line))), ";"]:
        if token != "|" and token not in _SEPARATORS:
            if not token.startswith("#") and (words or not _PRELUDE.fullmatch(token)):
                words.append(_unquoted(token))
        elif words:
            program = basename(words[0]).lower().removesuffix(".exe")
            yield Command(program, words[1:], piped)
            for script in _scripts(program, words[1:], line):
                yield from commands(script, depth + 1)
            words, piped = [], token == "|"


def _scripts(program: str, words: list[str], line: str) -> list[str]:
    if program in _RUNS_A_SCRIPT and "<<" in words:
        return [document[3] for document in islice(_HEREDOC.finditer(line), _MAX_DEPTH)]
    if program in _RUNS_A_SCRIPT or not _SHELLS.isdisjoint(words):
        return [word for word in words if " " in word]
    return _SUBSTITUTION.findall(" ".join(words)) if program in ("echo", "printf") else []


def _unquoted(word: str) -> str:
    if word.startswith("'"):
        return word.replace("'\"'\"'", "\0").replace("'", "").replace("\0", "'")
    return word.removeprefix('"').removesuffix('"').replace('\\"', '"')


def basename(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]
