"""JSON and JSON Lines. A view still parses, and every value that it shows keeps its spelling.

Two lossless forms are added to plain minifying. Their keys start with `$`:

    {"$each":{…},"$columns":[…],"$rows":[[…],…]}    objects with the same keys; `$each` is what they all share
    {"$json":…}                                      a string that holds JSON
"""

import re
from collections import Counter
from collections.abc import Iterator

import orjson

from headroom_core.compress import json_tree
from headroom_core.compress.json_tree import Node
from headroom_core.compress.kinds.base import Kind, Run, Span
from headroom_core.compress.kinds.json import samples as json_samples

# A document is one line, or a line with indented ones after it and a closing bracket.
_DOCUMENT = re.compile(r"^[\[{].*+(?:(?:\n[ \t,].*+)*+\n[\]}]++[ \r]*+$|(?:\n[ \t,].*+)*+)", re.M)
_MIN_CHARS = 200
_MIN_PASTED_CHARS = 4_000
_MIN_ROWS = 3
_MAX_COLUMNS = 20
"""Beyond this a reader loses track of which value is which."""
_NESTED_STARTS = ('"{\\"', '"[{', '"{\\n', '"[\\n')


def find(run: Run) -> Iterator[Span]:
    # Tools that call an API have "read" in their names too, but name no file and answer on one line.
    if run.intent.reads and (run.intent.files or run.intent.programs or "\n" in run.text.strip()):
        return
    if run.intent.searches and "\n " in run.text:
        return  # Minifying would change the text of the hits.
    least = _MIN_CHARS if run.context.call else _MIN_PASTED_CHARS
    yield from (span for span in _streams(run.text) if span[1] - span[0] >= least)


def tidy(run: Run) -> str:
    documents = json_tree.parse(run.text)
    return run.text if documents is None else _write(documents)


def abridge(run: Run) -> str | None:
    documents = json_tree.parse(run.text) if len(run.text) >= json_samples.MIN_CHARS else None
    sample = documents and json_samples.sample(documents, run)
    return _write(sample) if sample and sample != documents else None


def _streams(text: str) -> Iterator[Span]:
    """Spans of one or more documents in a row."""
    if text.lstrip()[:1] in ("{", "[") and json_tree.is_valid(text):
        yield 0, len(text.rstrip("\n"))
        return
    start = end = -2
    for document in _DOCUMENT.finditer(text):
        if document[0].rstrip().endswith(("]", "}")) and json_tree.is_valid(document[0]):
            if document.start() > end + 1:
                yield start, end
                start = document.start()
            end = document.end()
    yield start, end


def _write(documents: list[Node]) -> str:
    folded = _fold(documents)
    return "\n".join(map(json_tree.dump, folded)) if isinstance(folded, list) else json_tree.dump(folded)


def _fold(node: Node, unnest: bool = True) -> Node:
    if isinstance(node, dict):
        return {key: _fold(value, unnest) for key, value in node.items()}
    if isinstance(node, list):
        items = [_fold(item, unnest) for item in node]
        return _table(items) or items
    if unnest and len(node) > _MIN_CHARS and node.startswith(_NESTED_STARTS):
        inner = orjson.loads(node)
        if json_tree.is_valid(inner) and (documents := json_tree.parse(inner)):
            return {'"$json"': _fold(documents[0], unnest=False)}
    return node


def _table(items: list[Node]) -> Node | None:
    """Items with other keys than the commonest stay as they are, among the rows."""
    if len(items) < _MIN_ROWS or any(isinstance(item, list) for item in items):
        return None
    layouts = Counter(tuple(item) for item in items if isinstance(item, dict) and item)
    keys, size = layouts.most_common(1)[0] if layouts else ((), 0)
    if size < max(_MIN_ROWS, sum(layouts.values()) / 2):
        return None
    rows = [item for item in items if isinstance(item, dict) and tuple(item) == keys]
    # What is said of each row has to hold for every object in the table.
    shared = {k: v for k, v in rows[0].items() if size == layouts.total() and all(row[k] == v for row in rows)}
    columns = [key for key in keys if key not in shared]
    if len(columns) > _MAX_COLUMNS:
        return None
    cells = [[item[k] for k in columns] if isinstance(item, dict) and tuple(item) == keys else item for item in items]
    table: dict[str, Node] = {'"$each"': shared} if shared else {}
    return table | {'"$columns"': list(columns), '"$rows"': list(cells)}


KIND = Kind("json", find, tidy, abridge, is_json=True)
