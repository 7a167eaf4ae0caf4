"""One request, from bytes to bytes.

    bytes ─ read ─ admit ─ ledger: replay ─ trim ─ live zone: compress ─ ledger: record ─ splice ─▶ bytes

Each step is a module in `stages`. Promise 4: no method raises, and a fault in a step that decides something costs
that decision, never the replay. The methods may wait for the store, so they are for a worker thread.
"""

import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

import msgspec

from headroom_core.cache.clock import Moment, skew_shown
from headroom_core.cache.model import Lease, Occasion
from headroom_core.cache.stabilisers import MarkerPolicy
from headroom_core.cache.volatile import VolatileWatch
from headroom_core.conversation import audit, keys, usage_records
from headroom_core.conversation.ledger import Ledger, Writes
from headroom_core.conversation.lineage import Lineage
from headroom_core.conversation.originals import Originals
from headroom_core.conversation.seen import SeenResults
from headroom_core.exchange import Ending, Exchange
from headroom_core.faults import contained
from headroom_core.memory.recall import Notebook
from headroom_core.read.client import identify
from headroom_core.read.request import Retrieval
from headroom_core.read.response import Response
from headroom_core.settings import Settings
from headroom_core.stages import (
    admission,
    failure,
    live_zone,
    look_ahead,
    manifests,
    outgoing,
    recording,
    replay,
    status,
    trimming,
)
from headroom_core.stages.admission import Admitted
from headroom_core.stages.outgoing import Outgoing
from headroom_core.stages.reading import Reader
from headroom_core.stages.refreshing import Refresh, Refreshing
from headroom_core.stages.replay import Forms
from headroom_core.stages.settlement import Aftermath, Settlement
from headroom_core.store.base import Store
from headroom_core.store.resilient import ResilientStore
from headroom_core.tools.answers import Answers
from headroom_core.tools.hidden_rounds import JoinedResponse
from headroom_core.usage.codes import Reason
from headroom_core.usage.manifest import Manifest
from headroom_core.wire.shape import Wire
from headroom_core.wire.spans import Unreadable, dumps


class Engine:
    """Edits requests and records how they end. One engine serves any number of conversations and threads."""

    def __init__(self, store: Store, clock: Callable[[], float] = time.time) -> None:
        self.store = ResilientStore(store)
        self.clock = clock
        self._skew = 0.0
        self._name = secrets.token_hex(8)
        self._ledger = Ledger(self.store)
        self._lineage = Lineage(self.store)
        self._seen_results = SeenResults(self.store)
        self._reader = Reader(self._lineage)
        self._marker_policy = MarkerPolicy()
        self._volatile_watch = VolatileWatch()
        self._settlement = Settlement(self.store, self._ledger, self._lineage, self._seen_results)
        self._refreshing = Refreshing(self.store, self._seen_results)

    def prepare(
        self, wire: Wire, route: str, headers: Mapping[str, str], body: bytes | Unreadable, settings: Settings
    ) -> Exchange:
        """What to send for a client's request. In the place of a body, the caller may say why it has none to give.

        Header names are in lower case.
        """
        now = self._now()
        client = identify(headers)
        if isinstance(body, Unreadable):
            return Exchange(wire, manifests.untouched(client, wire, settings, now.at, str(body)), b"")
        reason: str = Reason.FAULT
        with contained("The request goes out untouched."):
            try:
                request, ancestor = self._reader.read(wire, route, client, headers, body)
                return self._edit(admission.admit(self.store, self._ledger, request, ancestor, settings, now))
            except Unreadable as unreadable:
                reason = str(unreadable)
        return Exchange(wire, manifests.untouched(client, wire, settings, now.at, reason), body)

    def prepare_refresh(self, refresh: Refresh, settings: Settings) -> Exchange | None:
        """What to send for a refresh that is due, or None if refreshing stops here."""
        now = self._now()
        with contained("The cache is not refreshed."):
            if body := self._refreshing.body_if_wanted(refresh, settings, now):
                manifest = manifests.of_refresh(refresh.manifest, refresh.stakes.tokens, now.at)
                return Exchange(refresh.wire, manifest, body, response=Response(refresh.wire), refresh=refresh)
        return None

    def finish(self, exchange: Exchange, ending: Ending) -> Exchange:
        """Record how a request ended, and return the exchange with its complete manifest and its refresh.

        Call it once, before the client has the end of the response.
        """
        manifest = msgspec.structs.replace(exchange.manifest, status=ending.status)
        with contained("The response's usage goes unrecorded."):
            own_tools = exchange.outgoing.admitted.tools.names if exchange.outgoing else ()
            allowance = exchange.wire.allowance(ending.headers)
            manifest = manifests.with_response(manifest, exchange.response, own_tools, allowance, ending.usage)
        aftermath = Aftermath()
        refresh = None
        if exchange.refresh:
            with contained("Refreshing stops here."):
                aftermath, refresh = self._refreshing.settle(exchange.refresh, manifest)
        elif exchange.outgoing and exchange.response:
            aftermath = self._settle(exchange.outgoing, exchange.response, manifest, ending)
            manifest, audited = self._describe(exchange, exchange.outgoing, manifest)
            aftermath = aftermath.with_writes(audited)
            with contained("The cache is not refreshed."):
                aftermath = aftermath.with_writes(self._refreshing.note_return(exchange.outgoing.admitted, manifest))
                refresh = self._refreshing.plan(exchange.owner, exchange.outgoing, manifest, aftermath)
        manifest = msgspec.structs.replace(manifest, warnings=(*manifest.warnings, *aftermath.warnings))
        self.store.put_or_queue(aftermath.writes | usage_records.stored(manifest))
        return replace(exchange, manifest=manifest, refresh=refresh)

    def look_ahead(self, exchange: Exchange) -> None:
        """Do some of the next request's work. It is for the pause after a finished exchange, and may be left out."""
        sent = exchange.outgoing
        if sent and exchange.response and exchange.manifest.succeeded and not sent.admitted.halt:
            with contained("The next request does that work itself."):
                calls = exchange.response.shown_calls
                look_ahead.prepare(self._seen_results, exchange.manifest.conversation, sent.live_forms, calls)

    def conversation_of(self, wire: Wire, route: str, headers: Mapping[str, str], body: bytes) -> str:
        """The id of the known conversation that a request continues; empty if there is none. It writes nothing."""
        with contained("The request is taken to begin a conversation."), suppress(Unreadable):
            request, ancestor = self._reader.read(wire, route, identify(headers), headers, body)
            named = ancestor.conversation_of(request)
            if named and (named == ancestor.checkpoint.conversation or self.store.get([keys.terms(named)])):
                return named
        return ""

    def _now(self) -> Moment:
        return Moment(self.clock(), self._skew)

    def _edit(self, admitted: Admitted) -> Exchange:
        forms = replay.load(self._ledger, admitted, admitted.trim_key)
        hints = None
        with contained("The request goes out without cache hints."):
            hints = outgoing.hints_for(self._marker_policy, admitted)
        if not admitted.request.precedes_conversation:
            with contained("The history is not trimmed."):
                if trimming.needs_whole_history(self._seen_results, admitted, forms):
                    return self._ask_to_resend(admitted)
                trim = trimming.decide(self._seen_results, admitted, forms)
                if trim and recording.record_trim(self._ledger, admitted, trim):
                    forms = replay.load(self._ledger, admitted, trimming.new_key(admitted))
            decided = {}
            with contained("The new results go out as they are."):
                decided = live_zone.decide(self._seen_results, self._answers(admitted, forms), admitted, forms)
            with contained("The new results go out as they are."):
                forms = recording.record(self._ledger, admitted, forms, decided, hints)
        ready = outgoing.assemble(admitted, forms, hints)
        with contained("If the response is lost, the next request may not find its conversation."):
            if admitted.is_first:
                self.store.put_or_queue(recording.announcement(self._lineage, ready))
        manifest = manifests.bare(admitted)
        with contained("The request's edits go unreported."):
            manifest = manifests.before_sending(ready, manifest)
        response = self._response(ready)
        return Exchange(
            admitted.request.wire, manifest, ready.body, ready.headers, response, self._owner(admitted), outgoing=ready
        )

    def _owner(self, admitted: Admitted) -> str:
        """The agent whose turn a request is. A session's main agent is at work in only one conversation at a time."""
        if not admitted.is_turn:
            return ""
        client = admitted.request.client
        return f"{self._name}/{client.agent if client.session else admitted.conversation.id}"

    def _ask_to_resend(self, admitted: Admitted) -> Exchange:
        """Answer as a server that has lost the history would, so that the client sends all of it."""
        request = admitted.request
        code, error = request.wire.lost_history_error()
        self.store.put_or_queue(failure.resend_asked(admitted))
        return Exchange(
            request.wire, manifests.of_resend(admitted), request.body, instead=Ending(code, error=dumps(error))
        )

    def _response(self, ready: Outgoing) -> Response:
        """The reader of a request's response, which withholds calls to our tools if the client needs that."""
        admitted = ready.admitted
        request = admitted.request
        if admitted.tools.offered and request.envelope.generates and request.retrieval is Retrieval.HIDDEN_ROUND:
            return JoinedResponse(request, ready.body, admitted.tools.names, self._answers(admitted, ready.forms).to)
        return Response(request.wire)

    def _answers(self, admitted: Admitted, forms: Forms) -> Answers:
        originals = Originals(self.store, admitted.request, admitted.conversation, forms.entries)
        return Answers(originals, Notebook(self.store, admitted.conversation.terms.project))

    def _settle(self, sent: Outgoing, response: Response, manifest: Manifest, ending: Ending) -> Aftermath:
        """What the end of a client's request changes in the store."""
        aftermath = Aftermath()
        with contained("The response is passed on unrecorded."):
            if manifest.succeeded and not response.failed_at_once:
                aftermath = self._settlement.settle(sent, response, manifest)
            else:
                error = response.error or ending.error
                aftermath = failure.settle(self.store, self._ledger, self._lineage, sent, ending.status, error)
        with contained("The cache is taken to have been last used when the request began."):
            return aftermath.with_writes(self._lease_at_end(sent.admitted, ending))
        return aftermath

    def _describe(self, exchange: Exchange, sent: Outgoing, manifest: Manifest) -> tuple[Manifest, Writes]:
        """A client's request's complete manifest, and what to store of its texts for audits."""
        with contained("The request's drift and warnings go unreported."):
            manifest = manifests.completed(self._volatile_watch, self._seen_results, sent, manifest)
        with contained("The request is left out of audits."):
            if manifest.succeeded and (changes := exchange.changes()):
                name = secrets.token_hex(4)
                texts = {keys.audit(manifest.conversation, name): audit.packed(changes)}
                return msgspec.structs.replace(manifest, audit=name), texts
        return manifest, {}

    def _lease_at_end(self, admitted: Admitted, ending: Ending) -> Writes:
        """Learn from a response how far our clock is off. Returns what to store unless the request got an error."""
        skew = skew_shown(ending.headers.get("date", ""), admitted.now.at)
        if skew is not None:
            self._skew = skew
        if not admitted.lease or ending.status >= 300:
            return {}
        return status.stored_lease(admitted.conversation.id, Lease(self._now(), admitted.lease.seconds, Occasion.ENDED))
