"""What a call set out to do, as far as its name and arguments tell.

Content alone cannot tell a log from a source file that holds one. So if any part of a call may have printed a
source file or a document, its whole result counts as one.
"""

import re
import shlex
from dataclasses import dataclass, replace
from functools import lru_cache

from headroom_core.compress import shell
from headroom_core.compress.intent.programs import SAVED_OUTPUT, is_source_url, printed_by
from headroom_core.wire.call import Call

_COMMAND_KEYS = ("command", "cmd", "script", "chars", "code", "CommandLine")
_PATH_KEYS = ("file_path", "filePath", "absolute_path", "target_file", "filename", "file", "path", "uri")
_PATTERN_KEYS = ("pattern", "query", "regex")

_READ_TOOL = re.compile(r"read|view|open|cat\b|file|editor|symbol|source|definition|snippet|skill|_doc|_show", re.I)
_SEARCH_TOOL = re.compile(r"grep|search_file|search_code|code_search", re.I)
_EDIT_TOOL = re.compile(r"edit|replace|patch|write_?file|^write$", re.I)

_SCRIPT_COMMAND = re.compile(r"""\b(?:cmd|command|chars)["']?\s*:\s*(["'`])((?:(?!\1)[^\\]|\\.)*+)\1""", re.S)
_SCRIPT_CALL = re.compile(r"\btools(?!\.apply_patch\b)[.\[]")
_PATCHED_FILE = re.compile(r"\*\*\* (?:Update|Add) File: ([^\n\\]+)")
_LITERAL = re.compile(r"(?<![\\\w])\w{2,}|(?<=\\\w)\w{2,}")
_WANTED_WORDS = 12
_LABEL_CHARS = 60
# Folders are the longest and least telling part of a command.
_FOLDER = re.compile(r"""(?<![^\s'"])[\w.~@/\\:-]+[/\\](?=[\w.])""")
_LEADING_CD = re.compile(r"\A\s*cd \S+\s*(?:&&|;)")


@dataclass(frozen=True)
class Intent:
    label: str = ""
    """How a back-reference names the call."""
    programs: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    """Those that it prints or edits."""
    wanted: tuple[str, ...] = ()
    """The longest words of its search patterns, in lower case. A pattern is the model's, so it is never run."""
    reads: bool = False
    """It prints a source file or a document."""
    searches: bool = False
    """It prints matching lines of them."""
    diffs: bool = False
    edits: bool = False

    @property
    def shows_source(self) -> bool:
        return self.reads or self.searches

    def wants(self, line: str) -> bool:
        return any(map(line.lower().__contains__, self.wanted))


def intent_of(call: Call | None) -> Intent:
    if call is None:
        return Intent()
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    line = _command_line(call)
    patch = line or (call.arguments if isinstance(call.arguments, str) else _first(arguments, ("input", "patch")))
    patched = tuple(_PATCHED_FILE.findall(patch))
    path = _first(arguments, _PATH_KEYS)
    # Beside a command line, a path is the working folder. An editor tool's command is one word, such as "view".
    if line and (not path or " " in line):
        intent = _shell_intent(line, patched)
        return replace(intent, reads=True) if _is_opaque(call) else intent
    files = (path,) if path else patched
    pattern = _first(arguments, _PATTERN_KEYS)
    is_source = not SAVED_OUTPUT.search(path)
    edits = bool(patched or _EDIT_TOOL.search(call.name)) and line != "view"
    reads = edits or line == "view" or _is_opaque(call) or bool(_READ_TOOL.search(call.name) and (path or not pattern))
    reads |= is_source_url(_first(arguments, ("url",)))
    searches = bool(_SEARCH_TOOL.search(call.name))
    return Intent(
        label=f"{call.name} {_clip(pattern or ', '.join(map(shell.basename, files)))}".strip(),
        files=files,
        wanted=_words_of(pattern),
        reads=reads and is_source and not searches,
        searches=searches and is_source,
        edits=edits,
    )


@lru_cache(maxsize=64)  # A call is read for its result, and again once that is history.
def _shell_intent(line: str, patched: tuple[str, ...]) -> Intent:
    printed = printed_by(line)
    summary = " ".join(_FOLDER.sub("", _LEADING_CD.sub("", line)[:400]).split())
    return Intent(
        label=f"`{_clip(summary)}`",
        programs=tuple(printed.programs),
        files=(*patched, *printed.files),
        wanted=_words_of(" ".join(printed.patterns)),
        reads=printed.reads,
        searches=printed.searches,
        diffs=printed.diffs,
        edits=bool(patched),
    )


def _is_opaque(call: Call) -> bool:
    """A script with a call that we cannot follow may have printed anything."""
    if not isinstance(script := call.arguments, str):
        return False
    return not 0 < len(_SCRIPT_CALL.findall(script)) <= len(_SCRIPT_COMMAND.findall(script))


def _command_line(call: Call) -> str:
    if isinstance(call.arguments, str):
        found = _SCRIPT_COMMAND.findall(call.arguments)
        return "\n".join(re.sub(r"\\(.)", r"\1", text.replace("\\n", "\n")) for _, text in found)
    if not isinstance(call.arguments, dict):
        return ""
    if isinstance(words := call.arguments.get("command"), list):
        return shlex.join(map(str, words))
    if isinstance(lines := call.arguments.get("commands"), list):
        return "\n".join(map(str, lines))
    return _first(call.arguments, _COMMAND_KEYS)


def _words_of(pattern: str) -> tuple[str, ...]:
    return tuple(sorted(dict.fromkeys(_LITERAL.findall(pattern.lower())), key=len, reverse=True)[:_WANTED_WORDS])


def _first(arguments: dict[str, object], keys: tuple[str, ...]) -> str:
    for key in keys:
        if isinstance(value := arguments.get(key), str):
            return value
    return ""


def _clip(text: str) -> str:
    return text if len(text) <= _LABEL_CHARS else text[:_LABEL_CHARS] + "…"
