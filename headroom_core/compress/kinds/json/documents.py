"""JSON and JSON Lines. A view still parses, and every value that it shows keeps its spelling.

There are two lossless forms, and the first in a view says under `$note` that Headroom wrote it:

    {"$each":{…},"$columns":[…],"$rows":[[…],…]}    objects with the same keys; `$each` is what they all share
    {"$json":…}                                      a string that holds JSON

JSON that has only lost its layout would pass for what the program printed, so that form needs the marker.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from headroom_core.compress import json_tree
from headroom_core.compress.codes import CompressorName
from headroom_core.compress.json_tree import Node
from headroom_core.compress.kinds.base import GAP_START, Kind, Span, TextRun
from headroom_core.compress.kinds.json import samples, strings

_DOCUMENT = re.compile(rf"^[\[{{].*+(?:\n[ \t,].*+)*+(?:\n[\]}}]++[ \r]*+$)?|^{json_tree.NESTED}.*+", re.M)
"""One line, or a line with indented ones after it and a closing bracket."""
NOTE = '"$note":"Headroom added the $ keys; the program printed plain JSON"'
_MIN_CHARS = 200
_MIN_PASTED_CHARS = 4_000
_MIN_ROWS = 3
_MAX_COLUMNS = 20
"""Beyond this a reader loses track of which value is which."""
_OWN_KEY = re.compile(r'"\$(?:each|columns|rows|json)\\?"')


def may_be_edited(run: TextRun) -> bool:
    """Returns whether JSON in this run is an answer, and not a file's text."""
    # Tools that call an API have "read" in their names too, but name no file and answer on one line.
    if run.intent.reads and (run.intent.files or run.intent.programs or "\n" in run.text.strip()):
        return False
    return not run.intent.searches or "\n " not in run.text  # Minifying would change the text of the hits.


def find(run: TextRun) -> list[Span]:
    if not may_be_edited(run):
        return []
    least = _MIN_CHARS if run.context.call else _MIN_PASTED_CHARS
    return [(start, end) for start, end in _streams(run.text) if end - start >= least]


def tidy(run: TextRun) -> str:
    view = _written(run.text)
    if NOTE in view and NOTE not in run.text:
        return view
    return run.text


def abridge(run: TextRun) -> str:
    text = strings.abridged(run)
    if samples.may_be_sampled(text, run):
        documents = json_tree.parse(text)
        if documents is not None:
            return _write(samples.sample(documents, run), text)
    return _written(text)


def _streams(text: str) -> Iterator[Span]:
    """Yields the spans of one or more documents in a row."""
    if text.lstrip()[:1] in ("{", "[") and json_tree.is_valid(text):
        yield 0, len(text.rstrip("\n"))
        return
    stream: Span | None = None
    for document in _DOCUMENT.finditer(text):
        if not document[0].rstrip().endswith(("]", "}", '"')) or not json_tree.is_valid(document[0]):
            continue
        if stream and document.start() == stream[1] + 1:
            stream = (stream[0], document.end())
            continue
        if stream:
            yield stream
        stream = document.span()
    if stream:
        yield stream


@lru_cache(maxsize=1)  # Where there is nothing to leave out, both forms of a run are this one.
def _written(text: str) -> str:
    documents = json_tree.parse(text)
    if documents is None:
        return text
    return _write(documents, text)


def _write(documents: list[Node], original: str) -> str:
    if _OWN_KEY.search(original):
        return _dump(documents)  # The program's own keys could not be told from ours.
    return _OWN_KEY.sub(rf"{NOTE},\g<0>", _dump(_fold(documents)), count=1)


def _dump(documents: Node) -> str:
    if isinstance(documents, list):
        return "\n".join(map(json_tree.dump, documents))
    return json_tree.dump(documents)


def _fold(node: Node, unnest: bool = True) -> Node:
    if isinstance(node, dict):
        return {key: _fold(value, unnest) for key, value in node.items()}
    if isinstance(node, list):
        items = [_fold(item, unnest) for item in node]
        return _table(items) or items
    if unnest and len(node) > _MIN_CHARS:
        return _fold(json_tree.unpacked(node), unnest=False)
    return node


def _table(items: list[Node]) -> Node | None:
    """Returns the table of the objects with the commonest keys. Other items stay as they are, among the rows."""
    if len(items) < _MIN_ROWS or any(isinstance(item, list) for item in items):
        return None
    layouts = Counter(tuple(item) for item in items if isinstance(item, dict) and item)
    if not layouts:
        return None
    keys = max(layouts, key=layouts.__getitem__)
    if layouts[keys] < max(_MIN_ROWS, layouts.total() / 2):
        return None
    rows = {index: item for index, item in enumerate(items) if isinstance(item, dict) and tuple(item) == keys}
    shared: dict[str, Node] = {}
    if len(layouts) == 1:  # What is said of each row has to hold for every object in the table.
        first = rows[min(rows)]
        shared = {key: value for key, value in first.items() if all(row[key] == value for row in rows.values())}
        # Values that were cut may have differed.
        shared = {key: value for key, value in shared.items() if GAP_START not in json_tree.dump(value)}
    columns = [key for key in keys if key not in shared]
    if len(columns) > _MAX_COLUMNS:
        return None
    cells = list(items)
    for index, row in rows.items():
        cells[index] = [row[key] for key in columns]
    table: dict[str, Node] = {'"$columns"': list(columns), '"$rows"': cells}
    if shared:
        return {'"$each"': shared, **table}
    return table


DOCUMENTS = Kind(CompressorName.JSON, find, tidy, abridge, is_json=True)
