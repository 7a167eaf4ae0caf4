"""What a shell command line prints, as far as the programs in it tell."""

import re
from dataclasses import dataclass, field

from headroom_core.compress import shell

SAVED_OUTPUT = re.compile(
    r"\.(?:log(?:\.\d+)?|out|output|jsonl|ndjson|min\.js|min\.css|map)$|[/\\]tool-results[/\\]|^/var/log/"
)
"""The path of a file that a program wrote, which nobody edits."""

_PAGERS = frozenset(["cat", "bat", "batcat", "less", "more", "type", "get-content", "gc"])
_READERS = _PAGERS | {"sed", "nl", "head", "tail", "awk", "gawk", "tac", "cut", "pr"}
_SEARCHERS = frozenset(["rg", "grep", "egrep", "fgrep", "ag", "ack", "findstr", "select-string"])
_LAUNCHERS = frozenset(["xargs", "find", "fd", "ssh", "docker", "kubectl", "podman", "wsl"])
_DIFFERS = frozenset(["diff", "show", "log", "stash", "format-patch", "range-diff"])
_GIT_READS = re.compile(r"\b(?:blame|cat-file)\b|\bshow (?:-\S+ )*+\S*:\S")
# An inline script that reads a file, or a file fetched from a code host.
_READS_OTHERWISE = re.compile(r"\.read(?:lines|_text|FileSync)?\(|getsource\(|base64 (?:-[dD]|--decode)|//raw\.|/raw/")
_FILE_NAME = re.compile(r"[^-\s]\S*(?:\.[A-Za-z]\w*|file)|\$.*|\S*/[\w.*-]+")
_INVERTS = re.compile(r"-[a-zA-Z]{0,4}v[a-zA-Z]{0,4}|--invert-match")
_VALUED_FLAGS = frozenset(["-A", "-B", "-C", "-m", "-g", "-t", "--glob", "--type"])


@dataclass
class Printed:
    programs: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)
    reads: bool = False
    searches: bool = False
    diffs: bool = False


def printed_by(line: str) -> Printed:
    printed = Printed(reads=bool(_READS_OTHERWISE.search(line)))
    for program, words, piped in shell.commands(line):
        if program == "cd":
            continue
        printed.programs.append(program)
        names = {program, *words} if program in _LAUNCHERS or program in ("git", "gh") else {program}
        is_filter = piped and program != "xargs"
        operands = [word for word in words if _FILE_NAME.fullmatch(word)]
        is_source = not operands or not all(map(SAVED_OUTPUT.search, operands))
        if names & _SEARCHERS:
            printed.patterns += _pattern_in(words)
            printed.searches |= is_source and not is_filter
        elif program == "git" and _GIT_READS.search(" ".join(words)):
            printed.reads = True
            printed.files += operands
        elif names & _READERS and not is_filter and not {"<<", "-i"}.intersection(words):
            printed.reads |= is_source
            printed.files += operands
        printed.diffs |= bool(names & _DIFFERS)
    return printed


def _pattern_in(words: list[str]) -> list[str]:
    if any(map(_INVERTS.fullmatch, words)):
        return []
    pairs = zip(["", *words], words, strict=False)
    return [word for flag, word in pairs if not (word[:1] == "-" or word in _SEARCHERS or flag in _VALUED_FLAGS)][:1]
