"""The outline of a source file, under the `aggressive` profile only: all but the bodies of its longer functions.

Only a whole file is outlined. An agent that asks for a range of lines has already chosen what it wants to see.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.kinds import numbered
from headroom_core.compress.kinds.base import Kind, Span, TextRun, with_gaps

_GRAMMARS = {
    "c": ("c", "language"),
    "go": ("go", "language"),
    "h": ("c", "language"),
    "java": ("java", "language"),
    "js": ("javascript", "language"),
    "jsx": ("javascript", "language"),
    "mjs": ("javascript", "language"),
    "py": ("python", "language"),
    "rs": ("rust", "language"),
    "ts": ("typescript", "language_typescript"),
    "tsx": ("typescript", "language_tsx"),
}
"""By file extension: the package after `tree_sitter_`, and its function. The grammar is compiled into the package."""
_FUNCTION = re.compile(r"(?:function|method|constructor)_(?:definition|declaration|item|expression)|arrow_function")
_MIN_CHARS = 4_000
_MAX_CHARS = 200_000
_MIN_BODY_LINES = 5
_PIECE_BYTES = 2_048


def find(run: TextRun) -> Iterator[Span]:
    if run.context.profile != "aggressive" or not _MIN_CHARS <= len(run.text) <= _MAX_CHARS:
        return
    if _extension(run) in _GRAMMARS:
        yield 0, len(run.text)


def abridge(run: TextRun) -> str | None:
    source = numbered.without_numbers(run.text).encode(errors="replace")
    # The parser holds the interpreter lock, but each call for the next piece lets other threads run.
    tree = Parser(_language(_extension(run))).parse(lambda offset, _: source[offset : offset + _PIECE_BYTES])
    if tree.root_node.has_error:
        return None  # Cut short, or not the language that its name says: any outline would be a guess.
    lines = numbered.tidy(run).split("\n")
    hidden: list[str | None] = [None] * len(lines)
    for rows in _bodies(tree.root_node, source, frozenset(re.findall(r"\w+", run.context.request))):
        hidden[rows.start : rows.stop] = ["function body"] * len(rows)
    return "\n".join(with_gaps(lines, hidden, run))


def _extension(run: TextRun) -> str:
    """Returns the extension of the one file that the call printed, or "" if it did anything else."""
    intent = run.intent
    if not intent.reads or intent.edits or len(intent.files) != 1 or set(intent.programs) - {"cat", "nl"}:
        return ""
    return intent.files[0].rpartition(".")[2]


@cache
def _language(extension: str) -> Language:
    package, function = _GRAMMARS[extension]
    return Language(getattr(import_module(f"tree_sitter_{package}"), function)())


def _bodies(root: Node, source: bytes, asked: frozenset[str]) -> Iterator[range]:
    """Yields the rows inside each function that the user has not named."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        body = node.child_by_field_name("body")
        if body is None or not _FUNCTION.fullmatch(node.type):
            waiting += [child for child in node.named_children if child.end_point[0] > child.start_point[0]]
        elif _name(node, source) not in asked and len(_inside(body)) >= _MIN_BODY_LINES:
            yield _inside(body)


def _name(function: Node, source: bytes) -> str:
    name = function.child_by_field_name("name") or function.child_by_field_name("declarator")
    if name is None:
        return ""
    return source[name.start_byte : name.end_byte].decode().partition("(")[0].lstrip("* ")


def _inside(body: Node) -> range:
    """Returns the rows of a body, without its braces and its docstring."""
    first = body.start_point[0]
    last = body.end_point[0]
    opening = body.child(0)
    if opening is None or body.type != "block" or opening.type == "{":
        return range(first + 1, last)
    if opening.type == "expression_statement" and opening.children[0].type == "string":
        first = opening.end_point[0] + 1
    return range(first, last + 1)


KIND = Kind(CompressorName.OUTLINE, find, numbered.tidy, abridge)
