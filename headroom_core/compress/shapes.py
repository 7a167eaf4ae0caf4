"""A result's shape: a hash that similar results share, made from nothing of their content."""

import re

from headroom_core.compress.intent import Intent, intent_of
from headroom_core.compress.wrappers import unwrap
from headroom_core.digest import fingerprint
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
    return shape_of(unwrap(text).output, call, intent_of(call))


def shape_of(output: str, call: Call | None, intent: Intent) -> str:
    opening = output[:_OPENING_CHARS]
    look = next((name for name, pattern in _LOOKS.items() if pattern.search(opening)), "text")
    program = next((program for program in intent.programs if program not in _PRELIMINARIES), "")
    # Later keys come and go with the data, and may be data themselves.
    key = found.groups() if (found := _FIRST_KEY.match(opening)) else ()
    return fingerprint(call.name if call else "", program, "source" if intent.reads else look, key)[:12]
