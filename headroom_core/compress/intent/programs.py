"""What a shell command line prints, as far as the programs in it tell."""

import re
from dataclasses import dataclass, field

from headroom_core.compress import shell

SAVED_OUTPUT = re.compile(r"\.(?:log(?:\.\d+)?|output|jsonl|ndjson)$|\bnohup\.out$|[/\\]tool-results[/\\]|^/var/log/")
"""The path of a file that a program wrote, which nobody edits."""

_PAGERS = frozenset(["cat", "bat", "batcat", "zcat", "less", "more", "type", "get-content", "gc"])
_FILTERS = frozenset(["sed", "nl", "head", "tail", "awk", "gawk", "tac", "cut", "pr", "expand", "fold", "tr", "iconv"])
_READERS = _PAGERS | _FILTERS | {"pdftotext"}
_READERS_ANYWHERE = frozenset(["cat", "sed", "nl", "awk", "get-content"])
"""Any program may launch these: `hg cat`, `uv run sed`. The other names are also plain words."""
_SEARCHERS = frozenset(["rg", "grep", "egrep", "fgrep", "ugrep", "ag", "ack", "findstr", "select-string", "sls"])
_LAUNCHERS = frozenset(
    ["xargs", "find", "fd", "ssh", "docker", "kubectl", "podman", "wsl", "cmd", "powershell", "pwsh"]
)
_TAKE_NAMES = frozenset(["xargs", "get-content"])
"""What is piped to these names the files to read."""
_VERSION_CONTROL = frozenset(["git", "gh", "glab", "hg", "jj", "svn"])
_DIFFERS = frozenset(["diff", "show", "log", "stash", "format-patch", "range-diff"])
_PRINTS_A_FILE = re.compile(
    r"\b(?:blame|annotate|cat-file|file show|gist view)\b|\bshow (?:-\S+ )*+\S*:\S|--(?:word-diff|color-words)"
)
# A one-liner or loop over a file's lines, a member of an archive, or a file from a code host.
_READS_OTHERWISE = re.compile(
    r"\b(?:perl|ruby) -(?!\w*i)\w{0,3}[np]\w{0,3} |::ReadAll|\$\(< ?\S|\bdone ?< ?[\w$/.'\"]"
    r"|\bunzip -[pc]\b|\btar -?[a-z]{0,4}O|base64 (?:-[dD]|--decode)|github\.raw"
)
_SCRIPT_READS = re.compile(r"\.read(?:lines|_text|_bytes|File|FileSync)?\(|\b(?:with|in) (?:\w+\()?open\(|getsource\(")
_SCRIPT_PRINTS = re.compile(r"print|console\.|stdout|\bputs\b|\bnode -p")
_CAPTURED = re.compile(r"&> ?([^\s;&|]++)|(?<!>)>++ ?([^\s;&|>]++) 2>&1")
"""A file that gets a command's errors too is a log, whatever its name."""
_IN_PLACE = re.compile(r"-[Ernsz]{0,3}i.*|--in-place.*")
_SOURCE_URL = re.compile(
    r"https?://(?:raw\.|\S*(?:/raw/|\.(?:md|rst|py|[cm]?js|[jt]sx?|go|rs|rb|java|[ch]|cpp|sh|css|ya?ml|toml)$))"
)
_FILE_NAME = re.compile(r"[^-\s]\S*(?:\.[A-Za-z]\w*|file)|\$.*|\S*/[\w.*-]+|[A-Z]{4,}")
_EXCLUDES = re.compile(r"!.*|--exclude.*")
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
    printed = Printed(
        reads=bool(_READS_OTHERWISE.search(line) or (_SCRIPT_READS.search(line) and _SCRIPT_PRINTS.search(line)))
    )
    captured = set(map("".join, _CAPTURED.findall(line)))
    for program, words, piped in shell.commands(line):
        if program == "cd":
            continue
        printed.programs.append(program)
        names = _names(program, words)
        is_filter = piped and not names & _TAKE_NAMES
        pattern = _pattern_in(words) if names & _SEARCHERS else []
        # Neither `console.log` as a pattern nor `!*.log` as a glob is a log file.
        operands = [w for w in words if _FILE_NAME.fullmatch(w) and w not in pattern and not _EXCLUDES.fullmatch(w)]
        is_source = not operands or not all(w in captured or SAVED_OUTPUT.search(w) for w in operands)
        printed.reads |= any(map(is_source_url, words)) and program not in _VERSION_CONTROL
        if program in _VERSION_CONTROL and _PRINTS_A_FILE.search(" ".join(words)):
            printed.reads = True
            printed.files += operands
            continue
        if names & _SEARCHERS:
            printed.patterns += pattern
            printed.searches |= is_source and not is_filter
        elif names & _READERS and not is_filter and not _only_writes(program, words):
            printed.reads |= is_source
            printed.files += operands
        printed.diffs |= bool(names & _DIFFERS)
    # A patch that is read as a file may be edited as one.
    printed.diffs &= not any(file.endswith((".patch", ".diff")) for file in printed.files)
    return printed


def is_source_url(word: str) -> bool:
    return _SOURCE_URL.match(word) is not None


def _only_writes(program: str, words: list[str]) -> bool:
    return "<<" in words or (program == "sed" and any(map(_IN_PLACE.fullmatch, words)))


def _names(program: str, words: list[str]) -> set[str]:
    """The program, and those that it may launch."""
    words = [word.lower() if "-" in word else word for word in words]  # PowerShell's Verb-Noun comes in any case.
    if program in _LAUNCHERS:
        return {program, *words}
    subcommands = _SEARCHERS | _DIFFERS if program in _VERSION_CONTROL else frozenset()
    return {program, *(word for word in words if word in _READERS_ANYWHERE or word in subcommands)}


def _pattern_in(words: list[str]) -> list[str]:
    if any(map(_INVERTS.fullmatch, words)):
        return []
    pairs = zip(["", *words], words, strict=False)
    return [word for flag, word in pairs if not (word[:1] == "-" or word in _SEARCHERS or flag in _VALUED_FLAGS)][:1]
