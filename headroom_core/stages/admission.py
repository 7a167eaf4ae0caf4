"""Reading a request, and finding or beginning its conversation."""

import time
from collections.abc import Sequence

from headroom_core.conversation.ledger import Conversation, Ledger, Terms
from headroom_core.conversation.lineage import Ancestor, Lineage
from headroom_core.digest import fingerprint
from headroom_core.read.client import Client
from headroom_core.read.history import Origin
from headroom_core.read.history_reader import HistoryReader
from headroom_core.read.request import Request, read_envelope, reading
from headroom_core.settings import Settings
from headroom_core.stages import enrolment
from headroom_core.stages.plan import Plan
from headroom_core.store.base import PAUSED, Shelf
from headroom_core.store.guard import Guard
from headroom_core.usage.manifest import Manifest
from headroom_core.wire.shape import Wire
from headroom_core.wire.spans import Unreadable

REFUSAL_S = 600


class Admission:
    def __init__(self, guard: Guard, ledger: Ledger, lineage: Lineage) -> None:
        self._guard, self._ledger, self._lineage = guard, ledger, lineage
        self._reader = HistoryReader()

    def admit(
        self,
        wire: Wire,
        route: str,
        client: Client,
        body: bytes,
        betas: Sequence[str],
        settings: Settings,
        manifest: Manifest,
    ) -> Plan:
        """Raises `Unreadable` for a request that has to go through untouched."""
        request, ancestor = self._read(wire, route, client, body)
        refusal_key = _refusal_key(request, ancestor, betas)
        switches = self._guard.get([PAUSED, refusal_key])
        refused = time.time() - float(switches.get(refusal_key, 0)) < REFUSAL_S
        halts = {
            "paused": settings.paused or PAUSED in switches,
            "store down": self._guard.down,
            "rejected by the provider": refused,
        }
        halt = next((reason for reason, holds in halts.items() if holds), "")
        with reading():
            terms = enrolment.terms_for(request, settings) if request.opens and not halt else Terms()
        conversation = self._conversation(request, ancestor, terms)
        own, tools = enrolment.tools_of(request, conversation.terms)
        return Plan(request, settings, manifest, conversation, ancestor, own, tools, halt, refusal_key, refused)

    def _read(self, wire: Wire, route: str, client: Client, body: bytes) -> tuple[Request, Ancestor]:
        if client.signs_body:
            raise Unreadable("signed body")
        start = self._reader.recognise(wire, body)
        envelope, parent, origin = read_envelope(wire, route, body, start.known_bytes), None, None
        if envelope.parent:
            parent = self._lineage.by_response(client.session, envelope.parent.value)
            origin = parent.origin if parent else Origin(chain=fingerprint(envelope.parent.value), turn=1)
        with reading():
            history = self._reader.read(wire, envelope.history, origin, start)
        request = Request(wire, route, client, body, envelope, history)
        if parent and parent.conversation:
            return request, parent
        return request, self._lineage.by_history(request) or Ancestor()

    def _conversation(self, request: Request, ancestor: Ancestor, terms_if_new: Terms) -> Conversation:
        undecided = request.opens and not request.envelope.generates
        known = ancestor.conversation if undecided else request.client.conversation or ancestor.conversation
        return self._ledger.resume(known, terms_if_new) if known else self._ledger.begin(terms_if_new)


def _refusal_key(request: Request, ancestor: Ancestor, betas: Sequence[str]) -> str:
    """A first request that comes back with other betas has been mended by the client, and may still be enrolled."""
    subject = ancestor.conversation or (request.history.live.chain, betas)
    return f"{Shelf.LEDGER}refused/{fingerprint(subject, request.envelope.model, request.is_side)}"
