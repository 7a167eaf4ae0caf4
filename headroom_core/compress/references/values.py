"""Back-references inside JSON, where a note has to be a string or part of one.

A long string or flat object that the model can already see becomes a short string, which quotes enough of the value's
start to single it out. In a string of many lines, a run of them that an earlier string had becomes a note.
"""

import re

from headroom_core.compress import json_tree
from headroom_core.compress.context import Context, Seen
from headroom_core.compress.references import repeats as references
from headroom_core.compress.references.notes import name
from headroom_core.compress.references.passages import STRING_LINES, Passage, lines_of_string, passage_of_string

_MIN_CHARS = 300
_QUOTED_CHARS = (40, 80, 160)
_LOOKUPS = 24
"""Values looked up in the history per result. Each costs a scan of it."""

_STRING = re.compile(json_tree.STRING + ":?")
_VALUE = re.compile(rf'\{{(?:{json_tree.STRING}|[^{{}}"]++)*+\}}|{_STRING.pattern}')


class Values:
    """Replaces repeated values in the JSON runs of one result."""

    def __init__(self, context: Context) -> None:
        self.targets: list[str] = []
        self._context = context
        self._lookups = _LOOKUPS
        self._shown: dict[str, str] = {}
        """Values of this result as they went out, by their start."""
        self._strings: dict[str, Passage] = {}

    def refer(self, text: str) -> str:
        return _VALUE.sub(self._replace, text)

    def _replace(self, found: re.Match[str]) -> str:
        value = found[0]
        if len(value) < _MIN_CHARS or value.endswith(":"):
            return value
        self._lookups -= 1
        # A document that is one string would no longer read as the same kind of answer.
        is_document = found.start() == 0 or found.string[found.start() - 1] == "\n"
        if not is_document and (note := self._here(value) or self._earlier(value)):
            return json_tree.string(note)
        view = _STRING.sub(self._replace, value) if value.startswith("{") else self._without_repeats(value)
        for size in _QUOTED_CHARS:
            self._shown.setdefault(view[:size], view)
        return view

    def _here(self, value: str) -> str | None:
        start = next((value[:size] for size in _QUOTED_CHARS if self._shown.get(value[:size]) == value), None)
        return start and self._note(start, None)

    def _earlier(self, value: str) -> str | None:
        for seen in self._context.targets if self._lookups >= 0 else ():
            if start := _singles_out(value, seen):
                self.targets.append(seen.key)
                return self._note(start, seen)
        return None

    def _without_repeats(self, string: str) -> str:
        if self._lookups < 0 or string.count("\\n") < STRING_LINES:
            return string
        lines = lines_of_string(string)
        passage = Passage("\n".join(lines), "this string in ")
        sources: list[references.Source] = [(None, earlier) for earlier in self._strings.values()]
        sources += [(seen, earlier) for seen in self._context.targets for earlier in seen.strings]
        found = list(references.repeats(passage, lines, sources, self._context, lambda _: False))
        self.targets += [repeat.target.key for repeat in found if repeat.target]
        escaped = [repeat._replace(note=json_tree.string(repeat.note)[1:-1]) for repeat in found]
        view = '"' + "\\n".join(references.replaced(lines, escaped)) + '"'
        if shown := passage_of_string(view):
            self._strings.setdefault(shown.part, shown)
        return view

    def _note(self, start: str, seen: Seen | None) -> str:
        return f"[not repeated: same as the first value in {name(seen, self._context)} above that starts {start}…]"


def _singles_out(value: str, seen: Seen) -> str | None:
    at = seen.text.find(value)
    starts = (value[:size] for size in _QUOTED_CHARS) if at >= 0 else ()
    return next((start for start in starts if seen.text.find(start) == at), None)
