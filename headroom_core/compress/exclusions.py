"""The rules of `headroom_exclude`, which spare a result from views and from trims.

A rule is a tool's name, or one of Claude Code's forms: `Bash(npm test:*)`, `Read(./secrets/**)`, `Edit(*.sql)`. Those
speak of what a call does, so they hold for every client's tools. Sparing too much costs only savings, so a rule is read
widely: it covers a command anywhere in a line, and a relative path in any folder.
"""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache, partial

from pathspec import GitIgnoreSpec

from headroom_core.compress import origins
from headroom_core.compress.context import Seen
from headroom_core.compress.intent import intent_of, shell
from headroom_core.compress.intent.calls import command_lines
from headroom_core.wire.call import Call

type Rule = Callable[[Call], bool]

_FORM = re.compile(r"(?P<tool>[^\s()]+)(?:\((?P<pattern>.*\S.*)\))?")
_FOLDER = re.compile(r"""\b(?:workdir|cwd|dir_path|directory)\\?["']?\s*:\s*["'`]([^"'`]+)""")
"""The working folder among a call's arguments, or in its script."""
_PATH_IN_A_WORD = re.compile(r"[\w.~/\\-]+")
_MAX_PATH_CHARS = 1_000


def is_excluded(rules: Sequence[str], call: Call, earlier: Sequence[Seen] = ()) -> bool:
    """Returns whether a rule covers the call, or the one among the `earlier` results whose output it fetches."""
    if not rules:
        return False
    origin = origins.origin_of(intent_of(call), earlier)
    calls = [call, origin.call] if origin else [call]
    return any(parse(rule)(each) for rule in rules for each in calls)


@lru_cache(maxsize=256)
def parse(rule: str) -> Rule:
    """Returns the test that a rule stands for. Raises `ValueError`, with a sentence for the user."""
    form = _FORM.fullmatch(rule)
    if form is None:
        raise ValueError(f"{rule} is no rule. Write a tool's name, Bash(COMMAND), Read(PATH) or Edit(PATH).")
    tool = form["tool"]
    pattern = (form["pattern"] or "").strip()
    if tool in ("Bash", "PowerShell") and pattern:
        return partial(_runs, _command_globs(pattern))
    if tool in ("Read", "Edit") and pattern:
        return partial(_touches, _path_spec(pattern), tool == "Edit")
    if pattern in ("", "*"):
        return partial(_is_named, tool)
    raise ValueError(f"{rule} cannot be used. Only Bash, PowerShell, Read and Edit take a pattern in brackets.")


def _is_named(glob: str, call: Call) -> bool:
    """The name of an MCP server, as in `mcp__github`, stands for all of its tools."""
    return fnmatchcase(call.name, glob) or (glob.startswith("mcp__") and fnmatchcase(call.name, f"{glob}__*"))


def _command_globs(pattern: str) -> list[str]:
    """Only `*` is special. At the end, `:*` or ` *` stands for any arguments, or none."""
    glob = re.sub(r"[\[?]", r"[\g<0>]", " ".join(pattern.split()))
    if glob.endswith((":*", " *")):
        return [glob, glob[:-2], f"{glob[:-2]} *"]
    return [glob]


def _runs(globs: list[str], call: Call) -> bool:
    return any(fnmatchcase(" ".join(spelling.split()), glob) for spelling in _spellings(call) for glob in globs)


def _spellings(call: Call) -> Iterator[str]:
    """Yields each command line, and each command in it: as written, without its prelude, and without its folder."""
    for line in command_lines(call):
        yield line
        for command in shell.commands(line):
            yield command.text
            yield " ".join([command.name, *command.words])
            yield " ".join([command.program, *command.words])


def _path_spec(pattern: str) -> GitIgnoreSpec:
    """The proxy knows neither the client's working folder nor its home, so only `//` anchors a pattern."""
    if pattern.startswith("!"):
        raise ValueError(f"The path {pattern} cannot be used: a rule makes no exceptions.")
    glob = _normal(pattern).removeprefix("~/").strip("/")
    if glob in (".", "~", ""):
        glob = "**"
    start = "/" if pattern.startswith("//") else "**/"
    return GitIgnoreSpec.from_lines([start + glob.replace("../", "").removesuffix("/**")])


def _touches(spec: GitIgnoreSpec, edits: bool, call: Call) -> bool:
    intent = intent_of(call)
    if not (intent.edits if edits else intent.shows_source or intent.prints_log or intent.diffs):
        return False
    folders = ["", *map(_normal, _FOLDER.findall(str(call.arguments)))]
    words = [*intent.files, *_strings(call.arguments)]
    for line in command_lines(call):
        for command in shell.commands(line):
            words += command.words
            if command.program == "cd" and command.words:
                folders.append(posixpath.join(folders[-1], _normal(command.words[-1])))
    words = [word for word in words if len(word) <= _MAX_PATH_CHARS]
    paths = set(map(_normal, [*words, *_PATH_IN_A_WORD.findall(" ".join(words))]))
    return any(spec.match_file(_normal(posixpath.join(folder, path))) for folder in set(folders) for path in paths)


def _strings(value: object) -> Iterator[str]:
    """Yields those of a tool's arguments that may be paths."""
    if isinstance(value, dict):
        for key, member in value.items():
            if re.search("path|file|include|glob", key, re.I):
                yield from map(str, member if isinstance(member, list) else [member])


def _normal(path: str) -> str:
    """Returns a path as Claude Code's rules spell it, `C:\\src` as `/c/src`, and in lower case."""
    return posixpath.normpath(re.sub(r"\A([a-z]):/", r"/\1/", path.lower().replace("\\", "/")))
