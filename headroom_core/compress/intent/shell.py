"""The commands in a shell command line, as tree-sitter's Bash grammar finds them. Nothing here runs anything."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

UNPARSED = "?"
"""The program of a stand-in command, which has every word of a line that is not valid Bash, such as PowerShell."""

_PRELUDE = re.compile(r"\w+=.*|env|sudo|time|timeout|command|exec|nohup|\d+[sm]?|-.*", re.S)
"""A word that may stand in front of the program's name."""
_AS_USER = re.compile(r"\bsudo -u \S+")
_SHELLS = frozenset(["bash", "sh", "zsh", "dash", "fish", "pwsh", "powershell", "cmd"])
_RUNS_A_SCRIPT = _SHELLS | {"ssh", "su", "adb", "docker", "kubectl"}
_ENDS_IN_A_PIPE = re.compile(rb"[^|]\|&?[\s\\]*\Z")
"""The grammar nests a pipeline in several ways, so the text before a command is the plainer test."""
_PIPE_REACH = 40
_INTO_FILE = re.compile(r"""1?>>? *+["']?+(?![&(]|/dev/|/proc/)([^\s"']++)["']?""")
_MAX_DEPTH = 3
"""How deep scripts inside scripts are followed."""


@dataclass(frozen=True)
class Command:
    text: str
    """The command as it is written."""
    name: str
    words: tuple[str, ...]
    """The arguments, unquoted, and the file that is redirected to its input."""
    is_piped: bool
    """Whether it filters another command's output."""
    document: str | None
    """The here-document that it is given."""
    output: str = ""
    """The file that its output is redirected to."""

    @property
    def program(self) -> str:
        """The name in lower case, without folder or `.exe`."""
        return basename(self.name).lower().removesuffix(".exe")


def commands(line: str, depth: int = 0) -> Iterator[Command]:
    """Yields the commands of the line in order, and those of any script that it hands to a shell."""
    if depth == _MAX_DEPTH:
        return
    source = _AS_USER.sub("", line).encode(errors="replace")
    root = Parser(_bash()).parse(source).root_node
    if root.has_error:
        yield Command(line, UNPARSED, tuple(re.findall(r"[\w-]+", line)), is_piped=False, document=None)
    for node, redirects in _command_nodes(root):
        command = _command(node, redirects, source)
        if command is not None:
            yield command
            for script in _scripts(command):
                yield from commands(script, depth + 1)


def basename(path: str) -> str:
    """Returns the last part of a POSIX or Windows path."""
    return path.replace("\\", "/").rpartition("/")[2]


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def _command(node: Node, redirects: list[Node], source: bytes) -> Command | None:
    parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
    words = [_unquoted(part) for part in parts]
    while words and _PRELUDE.fullmatch(words[0]):
        del words[0]
    if not words:
        return None
    document = None
    output = ""
    for redirect in redirects:
        if redirect.type == "heredoc_redirect":
            document = "".join(_text(child) for child in redirect.children if child.type == "heredoc_body")
        elif redirect.children[0].type == "<":
            words += map(_unquoted, redirect.children_by_field_name("destination"))
        elif into_file := _INTO_FILE.fullmatch(_text(redirect)):
            output = into_file[1]
    is_piped = _ENDS_IN_A_PIPE.search(source, max(node.start_byte - _PIPE_REACH, 0), node.start_byte) is not None
    return Command(_text(node), words[0], tuple(words[1:]), is_piped, document, output)


def _command_nodes(root: Node) -> Iterator[tuple[Node, list[Node]]]:
    """Yields each command with its redirections. The grammar hangs those on the whole list or pipeline that it ends."""
    waiting: list[tuple[Node, list[Node]]] = [(root, [])]
    while waiting:
        node, redirects = waiting.pop()
        if node.type == "command":
            yield node, redirects
        children: list[tuple[Node, list[Node]]] = [(child, []) for child in node.named_children]
        if node.type == "redirected_statement":
            children[0] = (children[0][0], node.children_by_field_name("redirect"))
        elif node.type in ("list", "pipeline"):
            children[-1] = (children[-1][0], redirects)
        waiting += reversed(children)


def _scripts(command: Command) -> list[str]:
    if command.program not in _RUNS_A_SCRIPT and _SHELLS.isdisjoint(command.words):
        return []
    if command.document:
        return [command.document]
    return [word for flag, word in pairwise(["", *command.words]) if " " in word or flag in ("-c", "-lc")]


def _unquoted(node: Node) -> str:
    if node.type in ("command_name", "concatenation"):
        return "".join(map(_unquoted, node.children))
    if node.type == "raw_string":
        return _text(node)[1:-1]
    if node.type == "string":
        return _text(node)[1:-1].replace('\\"', '"')
    return _text(node)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
