"""One request, from bytes to bytes.

    bytes ─ wire reader ─▶ slots ─ ledger: replay ─▶ live zone: compress ─ ledger: record ─▶ edits ─ splice ─▶ bytes

Promise 4: neither method raises. Both may wait for the store, so they are for a worker thread.
"""

import time
from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace

from headroom_core.cache import betas, deep
from headroom_core.cache.stabilisers import Thermostat
from headroom_core.compress.gates import Compressor
from headroom_core.conversation import originals
from headroom_core.conversation.ledger import Entry, Ledger
from headroom_core.conversation.lineage import Lineage, unanswered_anchor
from headroom_core.conversation.seen import Sight
from headroom_core.exchange import Exchange
from headroom_core.faults import contained
from headroom_core.read.client import identify
from headroom_core.read.request import read_envelope, reading
from headroom_core.read.response import Response
from headroom_core.settings import Settings
from headroom_core.stages import accounts, enrolment, replay
from headroom_core.stages.admission import Admission
from headroom_core.stages.live_zone import LiveZone
from headroom_core.stages.plan import Plan
from headroom_core.stages.settlement import Settlement
from headroom_core.store.base import Store
from headroom_core.store.guard import Guard
from headroom_core.tools import answers as own_tools
from headroom_core.tools.hidden_rounds import JoinedResponse
from headroom_core.usage.manifest import Manifest
from headroom_core.wire.shape import Wire
from headroom_core.wire.spans import Unreadable
from headroom_core.wire.splice import splice


class Engine:
    def __init__(self, store: Store) -> None:
        self.guard = Guard(store)
        self._ledger, self._lineage, self._sight = Ledger(self.guard), Lineage(self.guard), Sight(self.guard)
        self._admission = Admission(self.guard, self._ledger, self._lineage)
        self._settlement = Settlement(self._ledger, self._lineage, self._sight)
        self._thermostat = Thermostat()
        self._live_zones: dict[tuple[str, ...], LiveZone] = {}

    def prepare(
        self, wire: Wire, route: str, headers: Mapping[str, str], body: bytes | Unreadable, settings: Settings
    ) -> Exchange:
        """Header names are in lower case. In the place of a body, the caller may say why it has none to give."""
        client = identify(headers)
        manifest = Manifest(time.time(), client.name, client.auth, wire.name)
        with contained("The request goes out untouched."):
            try:
                if isinstance(body, Unreadable):
                    raise body
                sent_betas = betas.tokens_in(headers.get(wire.beta_header, ""))
                plan = self._admission.admit(wire, route, client, body, sent_betas, settings, manifest)
                return self._edit(plan, betas.sticky(plan, sent_betas))
            except Unreadable as reason:
                manifest.untouched = str(reason)
        manifest.untouched = manifest.untouched or "internal error"
        return Exchange(manifest, body if isinstance(body, bytes) else b"")

    def finish(self, exchange: Exchange, status: int, error: bytes = b"") -> None:
        """Record how a request ended. Call it once, before the client has the end of the response.

        `status` is 0 if no response came, and `error` is the body of one that is no success.
        """
        exchange.manifest.status, writes = status, {}
        if exchange.plan and exchange.response:
            with contained("The response is passed on unrecorded."):
                writes = self._settlement.settle(exchange.plan, exchange.response, error)
        self.guard.insist(writes | exchange.manifest.stored())

    def _edit(self, plan: Plan, sticky: betas.Betas) -> Exchange:
        request = plan.request
        # A token count or a prewarm that precedes its conversation decides nothing.
        if request.envelope.generates or not request.opens:
            undecided = replay.load(plan, self._ledger)
            exclude = tuple(plan.settings.exclude)
            if exclude not in self._live_zones:
                self._live_zones[exclude] = LiveZone(self.guard, self._sight, Compressor(exclude))
            self._record(plan, self._live_zones[exclude].decide(plan, undecided))
            if plan.settings.deep_edits:
                with contained("No deep edits are made in this request."):
                    self._record(plan, deep.decide(plan))
        accounts.open_books(plan, sticky)
        if request.envelope.generates and (request.opens or plan.legacy.deep != plan.ancestor.deep):
            # No earlier response leads to what was just decided, and this request's may never be recorded.
            anchor = unanswered_anchor(request.client.session, request.history.live.chain)
            self.guard.insist(
                self._ledger.overwrite(plan.conversation, {}) | self._lineage.hand_down(plan.legacy, [anchor])
            )

        with reading():
            plan.edits = replay.edits(plan) + enrolment.declare(plan)
        body = self._keep_warm(plan, splice(request.body, plan.edits))
        return Exchange(plan.manifest, body, sticky.header(request.wire), plan, self._reader(plan, body))

    def _record(self, plan: Plan, decided: Mapping[str, Entry]) -> None:
        if decided:
            lines = {key.removesuffix(deep.SUFFIX): entry.line for key, entry in decided.items()}
            issued = ((slot, lines[slot.key]) for slot in plan.request.history.slots if slot.key in lines)
            beside = originals.issue(plan.request, plan.conversation, issued)
            replay.adopt(plan, self._ledger.record(plan.conversation, decided, beside))

    def _keep_warm(self, plan: Plan, body: bytes) -> bytes:
        """Markers go on blocks that edits may have moved or made, so they are placed in a second pass."""
        request, terms = plan.request, plan.conversation.terms
        if terms.stabilise and request.envelope.generates and plan.legacy.hints != "refused":
            with contained("The request goes out without cache hints."):
                sent = request.envelope if body is request.body else read_envelope(request.wire, request.route, body)
                edits = request.wire.keep_warm(request.route, sent, self._thermostat.warmth(request, terms))
                plan.manifest.marked = bool(edits) and request.wire.needs_markers
                plan.legacy = replace(plan.legacy, hints="accepted") if edits else plan.legacy
                return splice(body, edits)
        return body

    def _reader(self, plan: Plan, body: bytes) -> Response:
        request = plan.request
        if plan.tools and request.envelope.generates and request.retrieval == "hidden round":
            answer = partial(own_tools.answer, self.guard, request, plan.conversation)
            return JoinedResponse(request, body, plan.own, answer)
        return Response(request.wire, plan.own)
