"""How a conversation is going, counted for a trial. Only what the client sent counts, so both groups are read alike."""

import re
from collections.abc import Collection, Sequence

from headroom_core.compress.intent import intent_of
from headroom_core.hashing import fingerprint
from headroom_core.read.history import Slot
from headroom_core.read.request import Request
from headroom_core.usage.trial import Conduct
from headroom_core.wire.call import Call

_INTERRUPTION = re.compile(r"\s*(?:\[Request interrupted by user|<turn_aborted>)")
_ADDED_BY_CLIENT = re.compile(r"\s*<(?!command-(?:name|message)>)")
"""Clients put what they add themselves in tags. A slash command is the user's all the same."""
_FAILURE = re.compile(
    r"\A(?:Error\b|Script failed|apply_patch verification failed|<returncode>-?[1-9])"
    r"|\A(?:(?:Chunk ID|Wall time)\b.*\n)*(?:Process exited with code|Exit code:?) -?[1-9]"
    r'|\A(?:Script completed\n(?:.*\n){2}\s*)?\{"chunk_id":[^{}]*?"exit_code": ?-?[1-9]'
)
"""How a failed call begins, in the APIs that have no error flag."""
_VERDICT_CHARS = 300
_INCIDENTAL = frozenset(["description", "justification", "timeout", "timeout_ms", "yield_time_ms", "max_output_tokens"])


def conduct_in(request: Request, earlier: Sequence[Call], own_tools: Collection[str]) -> Conduct:
    """What is new in a request. `earlier` has the calls before its live zone.

    A call to one of our own tools is a repeated call, since the model asks again for what it had been given. It is no
    error, although the client answers it with one.
    """
    live = request.history.live
    written = [slot.content for slot in live.slots if not slot.call]
    results = _results(live.slots)
    ours = [call for call, _ in results if call.name in own_tools]
    theirs = [(call, failed) for call, failed in results if call.name not in own_tools]
    edit_failures = [failed for call, failed in theirs if intent_of(call).edits]
    interrupted = any(map(_INTERRUPTION.match, written))
    may_be_prompted = not request.client.subagent and (request.is_users_turn or interrupted)
    return Conduct(
        step=fingerprint(live.key)[:12],
        prompts=int(may_be_prompted and any(map(_is_prompt, written))),
        calls=len(results),
        edits=len(edit_failures),
        failed_edits=sum(edit_failures),
        repeated_calls=len(ours) + sum(_repeats(call, earlier) for call, _ in theirs),
        tool_errors=sum(failed for _, failed in theirs),
        interruptions=int(interrupted),
    )


def _results(slots: Sequence[Slot]) -> list[tuple[Call, bool]]:
    """Each call that these slots answer, and whether it failed. A result may have several parts."""
    parts: dict[int, tuple[Call, list[Slot]]] = {}
    for slot in slots:
        if slot.call:
            parts.setdefault(id(slot.call), (slot.call, []))[1].append(slot)
    return [(call, any(map(_has_failed, answer))) for call, answer in parts.values()]


def _has_failed(slot: Slot) -> bool:
    return slot.text.is_error or _FAILURE.match(slot.content[:_VERDICT_CHARS]) is not None


def _is_prompt(text: str) -> bool:
    return not _ADDED_BY_CLIENT.match(text) and not _INTERRUPTION.match(text)


def _repeats(call: Call, earlier: Sequence[Call]) -> bool:
    """Whether a call is made for the second time. Further times do not count, as one loop would outweigh all else.

    A poll asks for what is new, so it repeats nothing.
    """
    gist = _gist(call)
    same = {each.id or id(each) for each in earlier if each.name == call.name and _gist(each) == gist}
    return len(same) == 1 and not intent_of(call).job


def _gist(call: Call) -> object:
    if not isinstance(call.arguments, dict):
        return call.arguments
    return {key: value for key, value in call.arguments.items() if key not in _INCIDENTAL}
