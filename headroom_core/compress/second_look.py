"""When the agent comes back for something, it gets the whole result. This rule wins over all others.

A repeated call means that the view was not enough. A reread after a failed edit means that the agent's idea of the
file is wrong, so pointing it at what it saw before would not help.
"""

import re

from headroom_core.compress.context import Context, Seen
from headroom_core.compress.intent import Intent
from headroom_core.compress.shell import basename
from headroom_core.wire.call import Call

_INCIDENTAL = frozenset(["description", "justification", "timeout", "timeout_ms", "yield_time_ms", "max_output_tokens"])
# Only Anthropic's API has an error flag; elsewhere a failed edit is known by its words.
_FAILED = re.compile(r"fail|error|not found|could not|invalid|no match|exited with code [1-9]", re.I)
_VERDICT_CHARS = 200


def reason(intent: Intent, context: Context) -> str:
    """Why this result has to go out whole, or "" if it need not."""
    if _repeats_a_call(context):
        return "repeated call"
    if intent.shows_source and any(_edit_failed(basename(file), context) for file in intent.files):
        return "reread after failed edit"
    return ""


def _repeats_a_call(context: Context) -> bool:
    for seen in reversed(context.history):
        if seen.turn < context.turn - 1:
            break
        if seen.abridged and seen.turn < context.turn and context.call and _gist(seen.call) == _gist(context.call):
            return True
    return False


def _gist(call: Call) -> object:
    if not isinstance(call.arguments, dict):
        return call.name, call.arguments
    return call.name, {key: value for key, value in call.arguments.items() if key not in _INCIDENTAL}


def _edit_failed(file: str, context: Context) -> bool:
    """Whether the last thing that an earlier turn did with the file, searches aside, was an edit that failed."""
    edited_in = None
    for seen in reversed(context.history):
        if edited_in is not None and seen.turn < edited_in:
            break
        if seen.turn < context.turn and seen.intent.reads | seen.intent.edits and _names(seen, file):
            if seen.intent.edits and _failed(seen):
                return True
            edited_in = seen.turn  # A parallel edit in the same turn may still have failed.
    return False


def _names(seen: Seen, file: str) -> bool:
    return any(path.endswith(file) for path in seen.intent.files)


def _failed(seen: Seen) -> bool:
    verdict = seen.text[:_VERDICT_CHARS]
    for path in seen.intent.files:
        verdict = verdict.replace(path, "")  # A file may well be called errors.py.
    return seen.is_error or bool(_FAILED.search(verdict))
