"""What the end of a request changes: the lineage, the standing of its edits, and its manifest."""

import re
import time

from msgspec.structs import replace

from headroom_core.cache.watch import CacheWatch
from headroom_core.conversation import originals
from headroom_core.conversation.ledger import Ledger
from headroom_core.conversation.lineage import (
    Ancestor,
    Lineage,
    response_anchor,
    result_anchors,
    turn_anchors,
    unanswered_anchor,
)
from headroom_core.conversation.seen import Sight
from headroom_core.digest import fingerprint
from headroom_core.read.history import Origin, mark_of
from headroom_core.read.response import Response
from headroom_core.stages.plan import Plan
from headroom_core.usage.manifest import merged

RESULTS_HANDED_DOWN = 400
# The request was too long, the server has lost its state, or the account is dry: sending originals would not help.
_NOT_OUR_DOING = re.compile(
    rb"too[ _](long|large|many tokens)|context[ _](length|window|limit)|exceeds the maximum number of tokens"
    rb"|previous_response_not_found|thread_(not_found|already_continued)|credit balance|billing_|usage limit",
    re.IGNORECASE,
)

type Writes = dict[str, bytes]


class Settlement:
    def __init__(self, ledger: Ledger, lineage: Lineage, sight: Sight) -> None:
        self._ledger, self._lineage, self._sight = ledger, lineage, sight
        self._watch = CacheWatch()

    def settle(self, plan: Plan, response: Response, error: bytes) -> Writes:
        """Returns what is to be written to the store."""
        manifest = plan.manifest
        if not manifest.succeeded:
            return self._failed(plan, error)
        manifest.hidden = response.lines
        manifest.usage = [usage for reply in response.replies if (usage := reply.usage()).input]
        last_input = manifest.usage[-1].input if manifest.usage else 0
        legacy = replace(plan.legacy, prints=self._watch.inspect(plan), input_tokens=last_input)
        writes = self._ledger.accept(plan.conversation, plan.first_time) | self._renewed(plan)
        writes |= {plan.refusal_key: b"0"} if plan.refused else {}
        if response.reply.complete:
            return writes | self._answered(plan, response, legacy)
        return writes | self._lineage.hand_down(legacy, _unanswered(plan))

    def _failed(self, plan: Plan, error: bytes) -> Writes:
        manifest = plan.manifest
        writes = self._lineage.hand_down(plan.legacy, [], _unanswered(plan) if manifest.status else ())
        if manifest.status not in (400, 403) or _NOT_OUR_DOING.search(error):
            self._ledger.forget(plan.conversation, plan.first_time)
            return writes
        if count := self._ledger.withdraw(plan.conversation, plan.first_time):
            manifest.warnings.append(f"The provider rejected a request with {count} new edits. A retry goes without.")
        return writes | {plan.refusal_key: str(time.time()).encode()}

    def _answered(self, plan: Plan, response: Response, legacy: Ancestor) -> Writes:
        request, live, session = plan.request, plan.request.history.live, plan.request.client.session
        turn, first = response.turn(), response.replies[0]
        writes: Writes = {}
        calls = [call for item in turn for call in item.calls if not (response.joining and call.name in plan.own)]
        plan.manifest.only_our_calls = bool(calls) and all(call.name in plan.own for call in calls)
        origin, anchors = Origin(live.chain, live.mark, live.number, live.calls), []
        if turn:
            mark = mark_of(request.wire, calls, turn)
            origin = Origin(fingerprint(live.chain, mark), mark, live.number + 1, calls)
            anchors = turn_anchors(request, origin.chain, turn, calls) + result_anchors(request, live)
        if response.entry:
            writes |= self._ledger.overwrite(plan.conversation, {origin.chain: response.entry})
            carried = merged([*legacy.carried, response.entry.line.share])
            legacy = replace(legacy, hidden=[*legacy.hidden, origin.chain], carried=carried)
        if request.envelope.resumable and first.id:
            seen = self._sight.before(plan) + self._sight.of_slots(plan, live.slots)
            seen = [] if response.compacts else seen[-RESULTS_HANDED_DOWN:]
            writes |= self._sight.hand_down(plan, seen)
            upstream_id = "" if response.reply is first else response.reply.id
            keys = [each.key for each in seen]
            legacy = replace(legacy, origin=origin, seen=keys, upstream_id=upstream_id, owed=response.owed)
            anchors.append(response_anchor(session, first.id))
        return writes | self._lineage.hand_down(legacy, anchors, _unanswered(plan))

    def _renewed(self, plan: Plan) -> Writes:
        """Originals are refilled from what the client resends."""
        if not self._ledger.renew(plan.conversation):
            return {}
        return originals.issue(plan.request, plan.conversation, ((slot, entry.line) for slot, entry in plan.edited))


def _unanswered(plan: Plan) -> list[str]:
    request = plan.request
    return [unanswered_anchor(request.client.session, request.history.live.chain)] if request.envelope.generates else []
