"""What a shell command line prints, as far as the programs in it tell."""

import re
from collections.abc import Sequence
from dataclasses import replace

from headroom_core.compress.intent import shell
from headroom_core.compress.intent.base import LOG_WORDS, QUESTION_WORDS, SAVED_OUTPUT, SOURCE_URL, Intent, wanted_words
from headroom_core.compress.intent.shell import Command

_PAGERS = frozenset(["cat", "bat", "batcat", "zcat", "less", "more", "type", "get-content", "gc", "pdftotext"])
_SLICERS = frozenset(["sed", "head", "tail", "awk", "gawk"])
_FILTERS = frozenset(["nl", "tac", "cut", "pr", "expand", "fold", "tr", "iconv"])
_QUERIERS = frozenset(["jq", "yq"])
_READERS = _PAGERS | _SLICERS | _FILTERS | _QUERIERS
_READERS_ANYWHERE = frozenset(["cat", "sed", "nl", "awk", "get-content"])
"""Any program may launch these: `hg cat`, `uv run sed`. The other readers' names are also plain words."""
_SEARCHERS = frozenset(["rg", "grep", "egrep", "fgrep", "ugrep", "ag", "ack", "findstr", "select-string", "sls"])
_LAUNCHERS = frozenset(
    {"xargs", "find", "fd", "ssh", "docker", "kubectl", "podman", "wsl", "cmd", "powershell", "pwsh", shell.UNPARSED}
)
_TAKE_NAMES = frozenset(["xargs", "get-content"])
"""What is piped to these names the files to read."""
_VERSION_CONTROL = frozenset(["git", "gh", "glab", "hg", "jj", "svn"])
_DIFFERS = frozenset(["diff", "show", "log", "stash", "format-patch", "range-diff"])
_DATABASES = frozenset(
    {"psql", "mysql", "mariadb", "sqlite3", "duckdb", "sqlcmd", "sqlplus", "mongosh", "redis-cli", "clickhouse-client"}
)
_PRINTS_A_FILE = re.compile(
    r"\b(?:blame|annotate|cat-file|file show|gist view)\b|\bshow (?:-\S+ )*+\S*:\S|--(?:word-diff|color-words)"
)
_READS_OTHERWISE = re.compile(
    r"\b(?:perl|ruby) -(?!\w*i)\w{0,3}[np]\w{0,3} |::ReadAll|\$\(< ?\S|\bdone ?< ?[\w$/.'\"]"
    r"|\bunzip -[pc]\b|\btar -?[a-z]{0,4}O|base64 (?:-[dD]|--decode)|github\.raw|\bjson\.tool \S+\.json"
)
"""A one-liner or loop over a file's lines, a member of an archive, or a file from a code host."""
_SCRIPT_READS = re.compile(r"\.read(?:lines|_text|_bytes|File|FileSync)?\(|\b(?:with|in) (?:\w+\()?open\(|getsource\(")
_SCRIPT_PRINTS = re.compile(r"print|console\.|stdout|\bputs\b|\bnode -p")
_CAPTURED = re.compile(r"&> ?([^\s;&|]++)|(?<!>)>++ ?([^\s;&|>]++) 2>&1")
"""A file that gets a command's errors too is a log, whatever its name."""
_IN_PLACE = re.compile(r"-[Ernsz]{0,3}i.*|--in-place.*")
_FILE_NAME = re.compile(r"[^-.\s]\S*(?:\.[A-Za-z]\w*|file)|\.[A-Za-z]\S*|\$.*|\S*/[\w.*-]+|[A-Z]{4,}")
_EXCLUDES = re.compile(r"!.*|--exclude.*")
_INVERTS = re.compile(r"-[a-zA-Z]{0,4}v[a-zA-Z]{0,4}|--invert-match")
_VALUED_FLAGS = frozenset(["-A", "-B", "-C", "-m", "-g", "-t", "--glob", "--type"])
_RANGE_FLAGS = frozenset(["-tail", "-head", "-totalcount", "-first", "-last", "-skip"])
"""PowerShell's."""
_LINE_RANGE = re.compile(r"\d+,[+$\d]+ ?p|\bNR\b")


def intent_of_line(line: str) -> Intent:
    """Returns the intent of all the commands in a line together, without a label."""
    captured = {"".join(groups) for groups in _CAPTURED.findall(line)}
    commands = [command for command in shell.commands(line) if command.program != "cd"]
    parts = [_intent_of_command(command, captured) for command in commands]
    files = tuple(file for part in parts for file in part.files)
    return Intent(
        programs=tuple(command.program for command in commands),
        files=files,
        wanted=wanted_words(" ".join(word for part in parts for word in part.wanted)),
        reads=any(part.reads for part in parts) or _script_prints_a_file(line),
        numbers=any(part.numbers for part in parts),
        searches=any(part.searches for part in parts),
        # A patch that is read as a file may be edited as one.
        diffs=any(part.diffs for part in parts) and not any(file.endswith((".patch", ".diff")) for file in files),
        excerpts=any(part.excerpts for part in parts) or _slices_a_file(commands, parts),
        asks=any(part.asks for part in parts),
        prints_log=any(part.prints_log for part in parts),
    )


def _intent_of_command(command: Command, captured: set[str]) -> Intent:
    names = _names(command)
    is_filter = command.is_piped and names.isdisjoint(_TAKE_NAMES)
    pattern = _pattern(command, names)
    # Neither `console.log` as a pattern nor `!*.log` as a glob is a log file.
    files = tuple(word for word in command.words if word != pattern and _is_file_name(word))
    is_saved_output = bool(files) and all(_is_log(file, captured) for file in files)
    intent = _by_subcommand(command, names)
    if command.output and not _is_log(command.output, captured):
        return intent  # What it writes shows only if another command reads that file.
    if command.program in _VERSION_CONTROL and _PRINTS_A_FILE.search(" ".join(command.words)):
        return Intent(reads=True, files=files)
    if not names.isdisjoint(_SEARCHERS):
        searches = not is_saved_output and not is_filter
        return replace(intent, wanted=wanted_words(pattern), searches=searches)
    if names.isdisjoint(_READERS) or _only_writes(command) or (command.program in _QUERIERS and not files):
        return intent
    numbers = "nl" in names or "awk" in names or ("cat" in names and "-n" in command.words)
    if is_filter:
        return replace(intent, numbers=numbers, excerpts=any(map(_LINE_RANGE.search, command.words)))
    return replace(
        intent,
        files=files,
        reads=intent.reads or not is_saved_output,
        numbers=numbers,
        excerpts=not names.isdisjoint(_SLICERS) or any(word.lower() in _RANGE_FLAGS for word in command.words),
        prints_log=is_saved_output,
    )


def _by_subcommand(command: Command, names: set[str]) -> Intent:
    """Returns what a command's name and words tell, whichever files it is given."""
    diffs = not names.isdisjoint(_DIFFERS)
    if command.program in ("git", "ls", "echo"):
        return Intent(diffs=diffs)
    words = {command.program, *(part for word in command.words for part in word.split(":"))}
    return Intent(
        reads=command.program not in _VERSION_CONTROL and any(map(SOURCE_URL.match, command.words)),
        diffs=diffs,
        asks=not words.isdisjoint(QUESTION_WORDS | _DATABASES),
        prints_log=not words.isdisjoint(LOG_WORDS),
    )


def _slices_a_file(commands: Sequence[Command], parts: Sequence[Intent]) -> bool:
    """Returns whether a file or a kept log is piped to `head` or its like. After a run, that only caps the output."""
    for before, part, command in zip(commands, parts, commands[1:], strict=False):
        is_a_range = bool(part.files) or part.prints_log or before.program in ("head", "tail")
        if is_a_range and command.is_piped and command.program in _SLICERS:
            return True
    return False


def _script_prints_a_file(line: str) -> bool:
    if _READS_OTHERWISE.search(line):
        return True
    return bool(_SCRIPT_READS.search(line) and _SCRIPT_PRINTS.search(line))


def _is_log(file: str, captured: set[str]) -> bool:
    return file in captured or SAVED_OUTPUT.search(file) is not None


def _is_file_name(word: str) -> bool:
    return bool(_FILE_NAME.fullmatch(word)) and not _EXCLUDES.fullmatch(word)


def _only_writes(command: Command) -> bool:
    if command.document is not None:
        return True
    return command.program == "sed" and any(map(_IN_PLACE.fullmatch, command.words))


def _names(command: Command) -> set[str]:
    """Returns the command's program, and those that it may launch."""
    words = set(command.words)
    words.update(word.lower() for word in command.words if "-" in word)  # PowerShell's Verb-Noun comes in any case.
    if command.program in _LAUNCHERS:
        return {command.program, *words}
    launched = _READERS_ANYWHERE
    if command.program in _VERSION_CONTROL:
        launched |= _SEARCHERS | _DIFFERS
    return {command.program, *(words & launched)}


def _pattern(command: Command, names: set[str]) -> str:
    """Returns what a search looks for or a JSON query selects, or "" for any other command."""
    if names.isdisjoint(_SEARCHERS | _QUERIERS) or any(map(_INVERTS.fullmatch, command.words)):
        return ""
    for flag, word in zip(["", *command.words], command.words, strict=False):
        if not word.startswith("-") and word not in _SEARCHERS and flag not in _VALUED_FLAGS:
            return word
    return ""
