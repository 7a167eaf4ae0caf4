"""Back-references inside JSON: a long string or flat object that the model can already see becomes a short string.

The note quotes enough of the value's start to single it out in the result that it names.
"""

import re

from headroom_core.compress import json_tree, references
from headroom_core.compress.context import Context, Seen

_MIN_CHARS = 300
_QUOTED_CHARS = (40, 80, 160)
_LOOKUPS = 24
"""Values looked up in the history per result. Each costs a scan of it."""

_STRING = re.compile(json_tree.STRING + "(?!:)|" + json_tree.STRING + ":")
_VALUE = re.compile(rf'\{{(?:{json_tree.STRING}|[^{{}}"]++)*+\}}|{_STRING.pattern}')


class Values:
    """Replaces repeated values in the JSON runs of one result."""

    def __init__(self, context: Context) -> None:
        self.targets: list[str] = []
        self._context = context
        self._lookups = _LOOKUPS if context.may_refer else 0
        self._shown: dict[str, str] = {}
        """Values of this result that went out in full, by their start."""

    def refer(self, text: str) -> str:
        return _VALUE.sub(self._replace, text)

    def _replace(self, found: re.Match[str]) -> str:
        value = found[0]
        if len(value) < _MIN_CHARS or value.endswith(":"):
            return value
        # A document that is one string would no longer read as the same kind of answer.
        is_document = found.start() == 0 or found.string[found.start() - 1] == "\n"
        if not is_document and (note := self._here(value) or self._earlier(value)):
            return json_tree.string(note)
        view = _STRING.sub(self._replace, value) if value.startswith("{") else value
        if view == value:
            for size in _QUOTED_CHARS:
                self._shown.setdefault(value[:size], value)
        return view

    def _here(self, value: str) -> str | None:
        start = next((value[:size] for size in _QUOTED_CHARS if self._shown.get(value[:size]) == value), None)
        return start and _note(start, "this result")

    def _earlier(self, value: str) -> str | None:
        if not self._lookups:
            return None
        self._lookups -= 1
        for seen in reversed(self._context.history):
            if start := _singles_out(value, seen):
                self.targets.append(seen.key)
                return _note(start, references.name(seen, self._context))
        return None


def _singles_out(value: str, seen: Seen) -> str | None:
    at = seen.text.find(value)
    starts = (value[:size] for size in _QUOTED_CHARS) if at >= 0 else ()
    return next((start for start in starts if seen.text.find(start) == at), None)


def _note(start: str, source: str) -> str:
    return f"[not repeated: same as the first value in {source} above that starts {start}…]"
