"""When the agent comes back for something, it gets the whole result. This rule wins over all others.

A repeated call means that the view was not enough. A reread after a failed edit means that the agent's idea of the
file is wrong, so pointing it at what it saw before would not help. And a range of a log is what the agent has picked
out to read.
"""

from headroom_core.compress.codes import Whole
from headroom_core.compress.context import Context, Seen
from headroom_core.compress.intent import Intent
from headroom_core.compress.intent.shell import basename
from headroom_core.compress.signals import TROUBLE, signal_of
from headroom_core.wire.call import Call

_INCIDENTAL = frozenset(["description", "justification", "timeout", "timeout_ms", "yield_time_ms", "max_output_tokens"])
"""Arguments that do not make a call another one."""
_VERDICT_CHARS = 200


def reason(intent: Intent, context: Context) -> str:
    """Returns why this result has to go out whole, or "" if it need not."""
    # A poll asks for what is new, not for the last result again.
    if context.call and not intent.job and _repeats(context.call, context):
        return Whole.REPEATED_CALL
    if intent.shows_source and _follows_a_failed_edit(intent, context):
        return Whole.REREAD
    if intent.excerpts and not intent.shows_source and not intent.diffs:
        return Whole.CHOSEN_RANGE
    return ""


def _repeats(call: Call, context: Context) -> bool:
    """Returns whether the turn before made the same call, and got a view."""
    for seen in reversed(context.history):
        if seen.turn < context.turn - 1:
            break
        if seen.turn < context.turn and (seen.changed or seen.abridged) and gist(seen.call) == gist(call):
            return True
    return False


def gist(call: Call) -> object:
    """Returns what two calls share if they ask for the same thing."""
    if not isinstance(call.arguments, dict):
        return call.name, call.arguments
    return call.name, {key: value for key, value in call.arguments.items() if key not in _INCIDENTAL}


def _follows_a_failed_edit(intent: Intent, context: Context) -> bool:
    """Returns whether the last turn that read or edited one of the call's files failed to edit it."""
    names = set(map(basename, intent.files))
    last_turns: dict[str, int] = {}
    for seen in reversed(context.history):
        if seen.turn >= context.turn or names.isdisjoint(seen.file_names):
            continue
        for name in names & seen.file_names:
            is_last = last_turns.setdefault(name, seen.turn) == seen.turn
            if is_last and seen.intent.edits and _has_failed(seen):
                return True
    return False


def _has_failed(edit: Seen) -> bool:
    """Only Anthropic's API has an error flag. Elsewhere a failed edit is known by its words."""
    verdict = edit.text[:_VERDICT_CHARS]
    for path in edit.intent.files:
        verdict = verdict.replace(path, "")  # A file may well be called errors.py.
    return edit.is_error or any(signal_of(line) in TROUBLE for line in verdict.split("\n"))
