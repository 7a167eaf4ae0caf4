"""A result's shape: a hash that similar results share, made from nothing of their content."""

import re

from headroom_core.compress.intent import Intent, intent_of
from headroom_core.compress.wrappers import unwrap
from headroom_core.hashing import fingerprint
from headroom_core.wire.call import Call

_OPENING_CHARS = 2_000
_FIRST_KEY = re.compile(r'\s*(\[?)\s*\{\s*"([A-Za-z_]{1,30})"')
_LOOKS = {
    "diff": re.compile(r"^(?:diff --git|@@ -\d)", re.M),
    "html": re.compile(r"\A\s*<(?:!doctype html|html)", re.I),
    "json": re.compile(r'\A\s*(?:\{\s*"|\[\s*[\[{"])'),
}
_PRELIMINARIES = frozenset(["echo", "printf", "export", "set", "source", "pwd"])


def shape(text: str, call: Call | None) -> str:
    """Returns the shape of a result, as the outcome of shortening it would state it."""
    return shape_of(unwrap(text).text, call, intent_of(call))


def shape_of(output: str, call: Call | None, intent: Intent) -> str:
    """Returns the shape of an output that has been unwrapped."""
    opening = output[:_OPENING_CHARS]
    look = next((name for name, pattern in _LOOKS.items() if pattern.search(opening)), "text")
    if intent.reads:
        look = "source"
    program = next((program for program in intent.programs if program not in _PRELIMINARIES), "")
    # Later keys come and go with the data, and may be data themselves.
    found = _FIRST_KEY.match(opening)
    key = found.groups() if found else ()
    tool = call.name if call else ""
    return fingerprint(tool, program, look, key)[:12]
