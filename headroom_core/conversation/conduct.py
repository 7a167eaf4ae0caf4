"""How a conversation is going, counted for a trial. Only what the client sent counts, so both groups are read alike."""

import re
from collections.abc import Collection, Sequence

from headroom_core.compress.endings import ending_of
from headroom_core.compress.intent import intent_of
from headroom_core.compress.second_look import gist
from headroom_core.hashing import fingerprint
from headroom_core.read.history import Slot
from headroom_core.read.request import Request
from headroom_core.usage.trial import Conduct
from headroom_core.wire.call import Call

_INTERRUPTION = re.compile(r"\s*(?:\[Request interrupted by user|<turn_aborted>)")
_ADDED_BY_CLIENT = re.compile(r"\s*<(?!command-(?:name|message)>)")
"""Clients put what they add themselves in tags. A slash command is the user's all the same."""
_BAD_ENDING = re.compile(r"failed|signal|exit code -?[1-9]")
_REFUSAL = re.compile(r"Error\b|apply_patch verification failed")
"""How a client's refusal of an edit begins, in the APIs that have no error flag."""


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
    assert slot.call
    ending = ending_of(slot.call, slot.content, is_error=slot.text.is_error)
    is_refused = _REFUSAL.match(slot.content) and intent_of(slot.call).edits
    return bool(is_refused or _BAD_ENDING.search(ending))


def _is_prompt(text: str) -> bool:
    return not _ADDED_BY_CLIENT.match(text) and not _INTERRUPTION.match(text)


def _repeats(call: Call, earlier: Sequence[Call]) -> bool:
    """Whether a call is made for the second time. Further times do not count, as one loop would outweigh all else.

    A poll asks for what is new, so it repeats nothing.
    """
    wanted = gist(call)
    # A result in several parts names its call several times.
    same = {each.id or id(each) for each in earlier if each.name == call.name and gist(each) == wanted}
    return len(same) == 1 and not intent_of(call).job
