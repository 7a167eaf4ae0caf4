"""Back-references inside JSON, where a note has to be a string or part of one.

A long string or flat object that the model can already see becomes a short string, which quotes enough of the value's
start to single it out. In a string of many lines, a run of them that an earlier string had becomes a note.
"""

import re
from functools import partial

from headroom_core.compress import json_tree
from headroom_core.compress.kinds.base import GAP_START
from headroom_core.compress.references import passages, repeats
from headroom_core.compress.references.sources import Source, Sources

_MIN_CHARS = 300
_QUOTED_CHARS = (40, 80, 160)
"""The lengths of a value's start that are tried, until one singles it out."""
_MAX_LOOKUPS = 40
"""The number of values in one result that are looked for in the history. Each costs a scan of it."""

_STRING = re.compile(json_tree.STRING + ":?")
_VALUE = re.compile(rf'\{{(?:{json_tree.STRING}|[^{{}}"]++)*+\}}|{_STRING.pattern}')
"""An object with no other inside it, a string, or a key."""


def refer(text: str, sources: Sources) -> str:
    """Returns JSON with notes in place of its repeated values."""
    return _VALUE.sub(partial(_view_of, sources), text)


def _view_of(sources: Sources, found: re.Match[str]) -> str:
    value = found[0]
    if len(value) < _MIN_CHARS or value.endswith(":"):
        return value
    sources.lookups += 1
    # A document that is one string would no longer read as the same kind of answer.
    is_document = found.start() == 0 or found.string[found.start() - 1] == "\n"
    if not is_document and GAP_START not in value:
        note = _note_for(value, sources)
        if note:
            return json_tree.string(note)
    view = _inside(value, sources)
    for size in _QUOTED_CHARS:
        sources.values.setdefault(view[:size], view)
    return view


def _note_for(value: str, sources: Sources) -> str | None:
    starts = [value[:size] for size in _QUOTED_CHARS]
    for start in starts:
        if sources.values.get(start) == value and not any(start in seen.output for seen in sources.own.results):
            return _note(start, sources.own)
    if sources.lookups > _MAX_LOOKUPS:
        return None
    for source in sources.named(seen for seen in reversed(sources.history) if value in seen.output):
        if source.namesakes:
            continue  # Another of them may have a value that starts alike.
        shown = "\n".join(seen.output for seen in source.results)
        for start in starts:
            if shown.find(start) == shown.find(value):
                sources.draw_on(source)
                return _note(start, source)
    return None


def _note(start: str, source: Source) -> str:
    return f"[not repeated: same as the first value in {source.name} above that starts {start}…]"


def _inside(value: str, sources: Sources) -> str:
    """Returns an object with notes for its repeated strings, or a string with notes for its repeated lines."""
    if value.startswith("{"):
        return _STRING.sub(partial(_view_of, sources), value)
    if sources.lookups > _MAX_LOOKUPS or not passages.STRING_LINES <= value.count("\\n") < passages.MAX_LINES:
        return value
    lines = passages.lines_of_string(value)
    finder = repeats.Finder(passages.of_string(lines), lines, sources, lambda n: GAP_START in lines[n])
    escaped = [repeat._replace(note=json_tree.string(repeat.note)[1:-1]) for repeat in finder.repeats()]
    view = repeats.replaced(lines, escaped)
    sources.own.shown.append(passages.of_string(view))
    return '"' + "\\n".join(view) + '"'
