"""What a request that failed leaves behind. We must never be why a request keeps failing.

If the provider objects to a request, whatever was new of ours in it is withdrawn at once. Other errors cost nothing
the first time. But the table of errors may be wrong, so after two failures in a row the same is done regardless.
"""

from collections.abc import Mapping
from dataclasses import replace

import msgspec

from headroom_core.conversation import lineage, refusals
from headroom_core.conversation.ledger import Entry, Ledger, Writes
from headroom_core.conversation.lineage import Lineage
from headroom_core.conversation.refusals import STRIKES, Addition, Failures
from headroom_core.stages.admission import Admitted
from headroom_core.stages.outgoing import Outgoing
from headroom_core.stages.settlement import Outcome
from headroom_core.usage.manifest import Action
from headroom_core.wire.errors import Blame, blame_for


def settle(ledger: Ledger, known: Lineage, outgoing: Outgoing, status: int, error: bytes) -> Outcome:
    """The outcome of a request that got an error, or, with a status of 0, no response."""
    admitted = outgoing.admitted
    if not status:  # The user may only have interrupted it, and the provider may have begun an answer.
        ledger.forget(admitted.conversation, outgoing.new_edits)
        return Outcome()
    blame = blame_for(status, error)
    failures = _counted(outgoing, status, blame)
    writes = known.hand_down(admitted.checkpoint, [], retire=lineage.unanswered_anchors(admitted.request))
    writes[admitted.status_keys.failures] = msgspec.json.encode(failures)
    warnings = []
    doomed = _to_withdraw(outgoing, failures, blame)
    if count := ledger.withdraw(admitted.conversation, doomed):
        warnings.append(f"The provider rejected a request with {count} new edits. A retry goes without.")
    ledger.forget(admitted.conversation, outgoing.new_edits.keys() - doomed.keys())
    lessons = _lessons(ledger, outgoing, failures, blame)
    return Outcome(writes | lessons.writes, [*warnings, *lessons.warnings])


def resend_asked(admitted: Admitted) -> Writes:
    """What to store once we have answered a request with the error that asks for its whole history."""
    failures = msgspec.structs.replace(admitted.status.failures, resend_asked=True)
    return {admitted.status_keys.failures: msgspec.json.encode(failures)}


def _counted(outgoing: Outgoing, status: int, blame: Blame) -> Failures:
    """The conversation's failures, with this one."""
    earlier = outgoing.admitted.status.failures
    count = earlier.count
    if outgoing.has_anything_new and blame is not Blame.LOST_HISTORY:
        count += 1
    objected = blame not in (Blame.LOST_HISTORY, Blame.UNRELATED)
    nothing_new = earlier.nothing_new or objected or count >= STRIKES
    beta_refused = bool(outgoing.admitted.betas.added) and 400 <= status < 500
    return Failures(
        count=count,
        nothing_new=nothing_new,
        no_added_betas=earlier.no_added_betas or nothing_new or beta_refused,
        hints_refused=earlier.hints_refused or (objected and outgoing.hinted),
        resend_asked=earlier.resend_asked,
    )


def _to_withdraw(outgoing: Outgoing, failures: Failures, blame: Blame) -> Mapping[str, Entry]:
    """An answer is given up last: without it the model is told, for good, that our tool does not exist."""
    if not failures.nothing_new or blame is Blame.LOST_HISTORY:
        return {}
    if failures.count >= STRIKES and blame is not Blame.UNRELATED:
        return outgoing.new_edits
    return {key: entry for key, entry in outgoing.new_edits.items() if entry.line.action is not Action.ANSWERED}


def _lessons(ledger: Ledger, outgoing: Outgoing, failures: Failures, blame: Blame) -> Outcome:
    """What a failure teaches about later requests, also those of other conversations."""
    admitted = outgoing.admitted
    before = admitted.status.model_refusals
    after = before
    writes: Writes = {}
    warnings = []
    tool_refused = blame in (Blame.TOOL_REFUSED, Blame.TOO_MANY_TOOLS) and _had_tool(admitted)
    if tool_refused or (outgoing.moves_tool and failures.nothing_new):
        terms = msgspec.structs.replace(admitted.conversation.terms, tools_refused=True)
        writes |= ledger.keep_terms(replace(admitted.conversation, terms=terms))
        warnings.append("The provider no longer takes Headroom's tool here, so this conversation's originals go out.")
    if blame is Blame.TOOL_REFUSED and admitted.tools.offered and (tool_refused or outgoing.edits):
        after = refusals.refused(before, Addition.TOOL, admitted.now)
    elif blame is Blame.SUSPECT:
        after = refusals.suspected(before, outgoing.additions, admitted.now)
    if after != before:
        writes[admitted.status_keys.model_refusals] = msgspec.json.encode(after)
    return Outcome(writes, [*warnings, *refusals.notices(before, after, admitted.now)])


def _had_tool(admitted: Admitted) -> bool:
    """Whether an earlier request of the conversation gave the model our tool."""
    tools = admitted.tools
    if tools.late or tools.moved:
        return admitted.checkpoint.declared
    return bool(tools.offered) and not admitted.request.opens
