"""All that a request is the first to send in a changed form, with its text: what mitmweb and an audit show."""

from collections.abc import Iterator

from headroom_core.conversation.audit import Change, subject_of
from headroom_core.read.response import Response
from headroom_core.stages import replay
from headroom_core.stages.outgoing import Outgoing
from headroom_core.tools.hidden_rounds import JoinedResponse
from headroom_core.usage.codes import Reason
from headroom_core.usage.manifest import Action


def of(outgoing: Outgoing, response: Response | None) -> list[Change]:
    """The changes, in the order of the history."""
    changes = [*_thinking(outgoing), *_slots(outgoing)]
    if isinstance(response, JoinedResponse):
        changes += [Change(entry.line, subject_of(call), entry.text or "", "") for call, entry in response.answers]
    return changes


def _thinking(outgoing: Outgoing) -> Iterator[Change]:
    if not (line := outgoing.thinking_line):
        return
    request = outgoing.admitted.request
    forms = outgoing.forms
    earlier = forms.entries.get(outgoing.admitted.checkpoint.edited.trim)
    new = set(forms.trim.thinking).difference(earlier.trim.thinking if earlier and earlier.trim else ())
    items = [item for step in request.history.steps for item in step.turn if replay.is_left_out(step, item, new)]
    yield Change(line, "", "", "\n\n".join(filter(None, map(request.wire.thinking_text, items))))


def _slots(outgoing: Outgoing) -> Iterator[Change]:
    forms = outgoing.forms
    if not outgoing.trims and not outgoing.live_edits:
        return
    new = {*outgoing.live_edits, *(forms.trim.new_results if outgoing.trims else ())}
    for form in forms.slots:
        slot = form.slot
        entry = form.entry
        if not entry:
            continue
        if slot.key in new and entry.line.action is not Action.WHOLE:
            yield Change(entry.line, subject_of(slot.call), entry.text or "", slot.content)
        elif outgoing.trims and entry.line.reason == Reason.TARGET_GONE:
            yield Change(entry.line, subject_of(slot.call), slot.content, slot.content)
