"""The outline of a source file, under the `aggressive` profile only: all but the bodies of its longer functions.

Only a whole file is outlined. An agent that asks for a range of lines has already chosen what it wants to see.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from headroom_core.compress.kinds import numbered
from headroom_core.compress.kinds.base import Kind, Run, Span, with_gaps

if TYPE_CHECKING:
    from tree_sitter import Language, Node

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
_RANGE_KEY = re.compile(r"offset|limit|range|line", re.I)
_MIN_CHARS, _MAX_CHARS = 4_000, 200_000
_MIN_BODY_LINES = 5
_PIECE_BYTES = 2_048


def find(run: Run) -> Iterator[Span]:
    if run.context.profile == "aggressive" and _MIN_CHARS <= len(run.text) <= _MAX_CHARS and _extension(run):
        yield 0, len(run.text)


def abridge(run: Run) -> str | None:
    from tree_sitter import Parser

    source = numbered.without_numbers(run.text).encode(errors="replace")
    # The parser holds the interpreter lock, but each call for the next piece lets other threads run.
    tree = Parser(_language(_extension(run))).parse(lambda offset, _: source[offset : offset + _PIECE_BYTES])
    if tree.root_node.has_error:
        return None  # Cut short, or not the language that its name says: any outline would be a guess.
    lines = numbered.tidy(run).split("\n")
    hidden: list[str | None] = [None] * len(lines)
    for rows in _bodies(tree.root_node, source, frozenset(re.findall(r"\w+", run.context.request))):
        hidden[rows.start : rows.stop] = ["function body"] * len(rows)
    return "\n".join(with_gaps(lines, hidden, run.first_line))


def _extension(run: Run) -> str:
    """That of the one file which the call printed whole, if we have its grammar."""
    intent, call = run.intent, run.context.call
    if not call or not intent.reads or intent.edits or len(intent.files) != 1 or set(intent.programs) - {"cat", "nl"}:
        return ""
    if isinstance(call.arguments, dict) and any(map(_RANGE_KEY.search, call.arguments)):
        return ""
    extension = intent.files[0].rpartition(".")[2]
    return extension if extension in _GRAMMARS else ""


@cache
def _language(extension: str) -> "Language":
    from tree_sitter import Language

    package, function = _GRAMMARS[extension]
    return Language(getattr(import_module(f"tree_sitter_{package}"), function)())


def _bodies(root: "Node", source: bytes, asked: frozenset[str]) -> Iterator[range]:
    """The rows inside each function that the user has not named."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        body = node.child_by_field_name("body") if _FUNCTION.fullmatch(node.type) else None
        if body is None:
            waiting += [child for child in node.named_children if child.end_point[0] > child.start_point[0]]
        elif _name(node, source) not in asked and len(rows := _inside(body)) >= _MIN_BODY_LINES:
            yield rows


def _name(function: "Node", source: bytes) -> str:
    name = function.child_by_field_name("name") or function.child_by_field_name("declarator")
    return source[name.start_byte : name.end_byte].decode().partition("(")[0].lstrip("* ") if name else ""


def _inside(body: "Node") -> range:
    """Braces and a docstring stay."""
    first, last = body.start_point[0], body.end_point[0]
    opening = body.child(0)
    if opening is None or body.type != "block" or opening.type == "{":
        return range(first + 1, last)
    is_docstring = opening.type == "expression_statement" and opening.children[0].type == "string"
    return range(opening.end_point[0] + 1 if is_docstring else first, last + 1)


KIND = Kind("outline", find, numbered.tidy, abridge)
