"""The intent of a tool call: a shell command line, a script of Codex's code mode, or a tool known by its name."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from headroom_core.compress.intent.base import LOG_WORDS, QUESTION_WORDS, SAVED_OUTPUT, SOURCE_URL, Intent, wanted_words
from headroom_core.compress.intent.programs import intent_of_line
from headroom_core.compress.intent.shell import UNPARSED, basename
from headroom_core.wire.call import Call

type _Arguments = Mapping[str, object]

_COMMAND_KEYS = ("command", "cmd", "script", "chars", "code", "CommandLine")
_FILE_KEYS = ("file_path", "filePath", "absolute_path", "target_file")
_PATH_KEYS = (*_FILE_KEYS, "filename", "file", "path", "uri")
_PATTERN_KEYS = ("pattern", "query", "regex")
_JOB_KEYS = ("cell_id", "session_id", "bash_id", "shell_id", "task_id")
_POLLING_TOOLS = frozenset(["wait", "write_stdin", "BashOutput", "TaskOutput"])
_RANGE_KEY = re.compile(r"offset|limit|range|line|head|tail", re.I)

_MARKUP = re.compile(r"\b(?:html|css|markup|stylesheets?)\b", re.I)

_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_READ_WORDS = frozenset(
    {"read", "readfile", "view", "open", "cat", "show", "file", "files", "contents", "blob", "editor", "skill"}
    | {"symbol", "symbols", "source", "definition", "snippet", "doc", "docs", "document", "documentation"}
)
_EDIT_WORDS = frozenset(["edit", "multiedit", "replace", "patch", "write", "writefile"])
_SEARCH_WORDS = frozenset(["grep", "ripgrep"])
_SEARCHED_WORDS = frozenset(["file", "files", "code"])

_SCRIPT_STRING = re.compile(r"""(["'`])((?:(?!\1)[^\\]|\\.)*+)\1""", re.S)
_SCRIPT_COMMAND = re.compile(rf"""\b(?:cmd|command|chars)["']?\s*:\s*{_SCRIPT_STRING.pattern}""", re.S)
_SCRIPT_CALL = re.compile(r"\btools(?!\.apply_patch\b)[.\[]")
_SCRIPT_SERVER_CALL = re.compile(r"\btools\.(mcp__\w++)\(\{((?:[^{}.]|\.(?!\.\.))*+)\}\)")
_OPEN_ENDED = re.compile("|".join([*_COMMAND_KEYS, *_PATH_KEYS, *_PATTERN_KEYS, "url"]))
_SCRIPT_POLL = re.compile(r"""\btools\.write_stdin\(\{[^{}]*?\bsession_id["']?\s*:\s*(\d+)""")
_PATCHED_FILE = re.compile(r"\*\*\* (?:Update|Add) File: ([^\n\\]+)")
_MAX_LINE_CHARS = 20_000
"""A longer command line is not parsed, and may have printed anything."""

_LABEL_CHARS = 60
_FOLDER = re.compile(r"""(?<![^\s'"])[\w.~@/\\:-]+[/\\](?=[\w.])""")
"""Folders are the longest and least telling part of a command."""
_LEADING_CD = re.compile(r"\A\s*cd \S+\s*(?:&&|;)")


def intent_of(call: Call | None) -> Intent:
    """Returns the intent of a call. The user's own text has none."""
    if call is None:
        return Intent()
    if isinstance(call.arguments, str):
        return _intent_of_script(call.name, call.arguments)
    if not isinstance(call.arguments, dict):
        return _intent_of_tool(call.name, {})
    line = _command_line(call.arguments)
    if call.name in _POLLING_TOOLS and not line.strip():
        job = "".join(str(call.arguments.get(key, "")) for key in _JOB_KEYS)
        return Intent(label=f"{call.name} {job}".strip(), job=job)
    # Beside a command line, a path is the working folder. An editor tool's command is one word, such as "view".
    if line and (" " in line or not _first(call.arguments, _PATH_KEYS)):
        return _intent_of_shell(line)
    return _intent_of_tool(call.name, call.arguments)


def command_lines(call: Call) -> list[str]:
    """Returns what a call may hand to a shell. In a script, that is any of its strings."""
    if isinstance(call.arguments, str):
        # The commands are looked for too, since a quote in a comment would put the strings out of step.
        strings = [*_SCRIPT_COMMAND.findall(call.arguments), *_SCRIPT_STRING.findall(call.arguments)]
        return list(dict.fromkeys(_unescaped(text) for _, text in strings))
    if isinstance(call.arguments, dict) and intent_of(call).programs:
        return [_command_line(call.arguments)]
    return []


@lru_cache(maxsize=64)  # A call is read for its result, and again once that is history.
def _intent_of_shell(line: str) -> Intent:
    intent = Intent(programs=(UNPARSED,), reads=True)
    if len(line) <= _MAX_LINE_CHARS:
        intent = intent_of_line(line)
    patched = _PATCHED_FILE.findall(line)
    return replace(intent, label=_label_of_line(line), files=(*patched, *intent.files), edits=bool(patched))


@lru_cache(maxsize=64)
def _intent_of_script(tool: str, script: str) -> Intent:
    commands = [_unescaped(text) for _, text in _SCRIPT_COMMAND.findall(script)]
    line = "\n".join(commands).strip()
    calls = len(_SCRIPT_CALL.findall(script))
    poll = _SCRIPT_POLL.search(script)
    patched = tuple(_PATCHED_FILE.findall(script))
    if poll and calls == 1 and not line:
        return Intent(label=f"write_stdin {poll[1]}", job=poll[1])
    if line:
        intent = _intent_of_shell(line)
    elif patched:
        intent = Intent(label=_label(tool, ", ".join(map(basename, patched))), files=patched, edits=True)
    else:
        intent = Intent(label=_label_of_line(script))
    if 0 < calls <= len(commands) + _count_plain_calls(script):
        return intent
    # A script with a call that we cannot follow may have printed anything.
    return replace(intent, reads=True, numbers=True, asks=True)


def _count_plain_calls(script: str) -> int:
    """Returns how many calls of a script are to a server's tools that, by every word, neither read nor ask."""
    calls = _SCRIPT_SERVER_CALL.findall(script)
    intents = [_intent_of_tool(name, {}) for name, arguments in calls if not _OPEN_ENDED.search(arguments)]
    return sum(not (intent.shows_source or intent.asks) for intent in intents)


def _unescaped(string: str) -> str:
    return re.sub(r"\\(.)", r"\1", string.replace("\\n", "\n"))


def _intent_of_tool(name: str, arguments: _Arguments) -> Intent:
    words = {word.lower() for word in _NAME_WORD.findall(name)}
    path = _first(arguments, _PATH_KEYS)
    pattern = _first(arguments, _PATTERN_KEYS)
    patched = tuple(_PATCHED_FILE.findall(_first(arguments, ("input", "patch"))))
    files = (path,) if path else patched
    is_viewer = arguments.get("command") == "view"
    edits = not is_viewer and (bool(patched) or not words.isdisjoint(_EDIT_WORDS))
    searches = not words.isdisjoint(_SEARCH_WORDS) or ("search" in words and not words.isdisjoint(_SEARCHED_WORDS))
    prints_a_file = not searches and (edits or is_viewer or _prints_a_file(words, arguments))
    is_source = not SAVED_OUTPUT.search(path)
    subject = pattern or ", ".join(map(basename, files))
    if prints_a_file and isinstance(arguments.get("offset"), int):
        subject += f" at offset {arguments['offset']}"
    return Intent(
        label=_label(name, subject),
        files=files,
        wanted=wanted_words(pattern),
        reads=prints_a_file and is_source,
        numbers=prints_a_file,
        searches=searches and is_source,
        edits=edits,
        excerpts=prints_a_file and bool(path) and any(map(_RANGE_KEY.search, arguments)),
        asks=not words.isdisjoint(QUESTION_WORDS),
        prints_log=not is_source or not words.isdisjoint(LOG_WORDS),
    )


def _prints_a_file(words: set[str], arguments: _Arguments) -> bool:
    if _first(arguments, _FILE_KEYS) or _fetches_source(arguments):
        return True
    is_a_query = _first(arguments, _PATTERN_KEYS) and not _first(arguments, _PATH_KEYS)
    return not is_a_query and not words.isdisjoint(_READ_WORDS)


def _fetches_source(arguments: _Arguments) -> bool:
    """Returns whether a call fetches a source file, or a page whose markup it asks for."""
    url = _first(arguments, ("url",))
    if not url:
        return False
    wishes = " ".join(str(value) for value in arguments.values() if value != url)
    return bool(SOURCE_URL.match(url) or arguments.get("raw") or _MARKUP.search(wishes))


def _command_line(arguments: _Arguments) -> str:
    words = arguments.get("command")
    if isinstance(words, list):
        return shlex.join(map(str, words))
    lines = arguments.get("commands")
    if isinstance(lines, list):
        return "\n".join(map(str, lines))
    return _first(arguments, _COMMAND_KEYS)


def _first(arguments: _Arguments, keys: tuple[str, ...]) -> str:
    """Returns the first of these arguments that is a string, or ""."""
    for key in keys:
        value = arguments.get(key)
        if isinstance(value, str):
            return value
    return ""


def _label_of_line(line: str) -> str:
    start = _LEADING_CD.sub("", line)[:400]
    return f"`{_clipped(_FOLDER.sub('', start))}`"


def _label(tool: str, subject: str) -> str:
    return f"{tool} {_clipped(subject)}".strip()


def _clipped(text: str) -> str:
    """Returns the start of the text, on one line."""
    text = " ".join(text.split())
    if len(text) <= _LABEL_CHARS:
        return text
    return text[:_LABEL_CHARS] + "…"
