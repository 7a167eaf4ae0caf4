"""The intent of a call, and the words and file names from which tools and shell commands alike are judged."""

import re
from dataclasses import dataclass

SAVED_OUTPUT = re.compile(r"\.(?:log(?:\.\d+)?|output)$|\bnohup\.out$|[/\\]tool-results[/\\]|^/var/log/")
"""The path of a file that a program wrote, which nobody edits."""
SOURCE_URL = re.compile(
    r"https?://(?:raw\.|\S*(?:/raw/|\.(?:md|rst|py|[cm]?js|[jt]sx?|go|rs|rb|java|[ch]|cpp|sh|css|ya?ml|toml)$))"
)
QUESTION_WORDS = frozenset(
    {"plan", "preview", "tree", "dependencies", "list", "ls", "show", "describe", "get", "history", "report"}
    | {"query", "select", "sql", "explain", "outdated", "audit", "--dry-run"}
)
"""A subcommand, or a word of a tool's name, that asks for an answer."""
LOG_WORDS = frozenset(["log", "logs", "--log", "--log-failed", "journalctl", "dmesg", "logcat"])
"""A program, a subcommand or a word of a tool's name that prints a log which was kept."""

_LITERAL = re.compile(r"(?<![\\\w])\w{2,}|(?<=\\\w)\w{2,}")
_WANTED_WORDS = 12


@dataclass(frozen=True)
class Intent:
    """What a call prints. If any part of it may have printed a source file, its whole result counts as one."""

    label: str = ""
    """How a note names the call."""
    programs: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    """The files that it prints or edits."""
    wanted: tuple[str, ...] = ()
    """The longest words of its search patterns, in lower case. A pattern is the model's, so it is never run."""
    job: str = ""
    """The id of the running job that it polls."""
    reads: bool = False
    """It prints a source file or a document."""
    numbers: bool = False
    """It may put line numbers in front of what it prints."""
    searches: bool = False
    """It prints matching lines of source files or documents."""
    diffs: bool = False
    edits: bool = False
    excerpts: bool = False
    """It prints a range of lines that the agent chose."""
    asks: bool = False
    """It asks for an answer: a plan, a tree, a query's rows."""
    prints_log: bool = False
    """It prints a log that was kept."""

    @property
    def shows_source(self) -> bool:
        return self.reads or self.searches

    def wants(self, line: str) -> bool:
        """Returns whether the line has a word that the call searched for."""
        return bool(self.wanted) and any(map(line.lower().__contains__, self.wanted))


def wanted_words(pattern: str) -> tuple[str, ...]:
    """Returns the longest literal words of a search pattern."""
    words = dict.fromkeys(_LITERAL.findall(pattern.lower()))
    return tuple(sorted(words, key=len, reverse=True)[:_WANTED_WORDS])
