"""Refreshes: planned when a request has ended, checked when they are due, and recorded like any request.

Whether one is worth its price is in `cache.refresh`. The request waits in memory only, and the core never sees its key.
"""

from dataclasses import dataclass, replace

import msgspec

from headroom_core.cache import model
from headroom_core.cache.refresh import LEAD_S, Awaited, Stakes, is_worthwhile
from headroom_core.conversation import refusals
from headroom_core.conversation.lineage import LastRequest
from headroom_core.conversation.refusals import Addition
from headroom_core.memo import Memo
from headroom_core.read.client import Client
from headroom_core.read.request import read_envelope
from headroom_core.settings import Settings
from headroom_core.stages import status, trimming
from headroom_core.stages.admission import Admitted
from headroom_core.stages.outgoing import Outgoing
from headroom_core.stages.settlement import Outcome
from headroom_core.stages.status import StatusKeys
from headroom_core.store.resilient import ResilientStore
from headroom_core.usage.manifest import Manifest
from headroom_core.wire.errors import OBJECTIONS
from headroom_core.wire.shape import Lifetime, Wire
from headroom_core.wire.splice import splice

REMEMBERED_SESSIONS = 256
REHEARSAL_DELAY_S = 2


@dataclass(frozen=True)
class Refresh:
    """A request that may be sent again, to keep its cache entry alive."""

    owner: str
    """The agent whose request it was. A newer refresh of the same owner takes this one's place."""
    wire: Wire
    route: str
    sent: bytes
    manifest: Manifest
    """That of the client's request."""
    session: str
    status_keys: StatusKeys
    lifetime: Lifetime
    stakes: Stakes
    awaited: Awaited
    expires_at: float
    due_at: float
    number: int = 1


def owner_of(client: Client, conversation: str) -> str:
    """One agent. A session's main agent is at work in only one conversation at a time."""
    return f"{client.session or conversation}/{client.subagent}"


class Refreshing:
    """Plans, checks and records refreshes."""

    def __init__(self, store: ResilientStore) -> None:
        self._store = store
        self._subagent_seen_at: Memo[str, float] = Memo(REMEMBERED_SESSIONS)

    def plan(self, outgoing: Outgoing, manifest: Manifest, outcome: Outcome) -> Refresh | None:
        """The first refresh after a request, unless it can have none."""
        admitted = outgoing.admitted
        request = admitted.request
        client = request.client
        if client.subagent:
            self._subagent_seen_at.put(client.session, admitted.now)
        allowed = admitted.settings.refresh and client.has_anthropic_key and admitted.is_turn
        if not (allowed and outcome.checkpoint and manifest.usage and request.wire.refresh(request.envelope)):
            return None
        stakes = Stakes(
            tokens=manifest.usage[0].input - manifest.usage[0].uncached,
            shared_tokens=outcome.checkpoint.shared_tokens,
            rates=admitted.cache.rates,
            spent=outcome.checkpoint.spent,
            trims_later=not outcome.open_calls and trimming.is_possible(admitted),
        )
        awaited = Awaited.TOOL if outcome.open_calls else Awaited.USER
        expires_at = model.lease_from(admitted.now, admitted.cache.lifetime).expires_at
        due_at = expires_at - LEAD_S
        if admitted.settings.rehearsal:
            due_at = admitted.now + REHEARSAL_DELAY_S
        elif not _may_go_on(admitted, outcome) or not is_worthwhile(1, awaited, due_at - admitted.now, stakes):
            return None
        return Refresh(
            owner=owner_of(client, admitted.conversation.id),
            wire=request.wire,
            route=request.route,
            sent=outgoing.body,
            manifest=manifest,
            session="" if client.subagent else client.session,
            status_keys=admitted.status_keys,
            lifetime=admitted.cache.lifetime,
            stakes=stakes,
            awaited=awaited,
            expires_at=expires_at,
            due_at=due_at,
        )

    def body_if_wanted(self, refresh: Refresh, settings: Settings, now: float) -> bytes | None:
        """The request to send for a refresh that is due, or None if refreshing stops here."""
        if not settings.refresh or settings.paused or now >= refresh.expires_at - model.CLOCK_SLACK_S / 2:
            return None
        found = status.read(self._store, refresh.status_keys)
        # The store names one request, so of several proxies only the one that sent it refreshes.
        if found.paused or not _is_latest(refresh, found.last_request) or Addition.REFRESH in found.barred(now):
            return None
        idle_s = now - refresh.manifest.at
        worthwhile = is_worthwhile(refresh.number, self._awaited(refresh, now), idle_s, refresh.stakes)
        if not (worthwhile or (settings.rehearsal and refresh.number == 1)):
            return None
        edits = refresh.wire.refresh(read_envelope(refresh.wire, refresh.route, refresh.sent))
        return splice(refresh.sent, edits) if edits else None

    def settle(self, refresh: Refresh, manifest: Manifest) -> tuple[Outcome, Refresh | None]:
        """The outcome of a refresh, and the next one. There is none after an error or a miss."""
        where = refresh.status_keys
        found = status.read(self._store, where)
        lifetime = refresh.lifetime
        changed: dict[str, object] = {}
        if manifest.succeeded and found.known:
            changed[where.leases] = model.refreshed(found.leases, manifest.model, manifest.at, lifetime)
        hit = bool(manifest.usage) and not model.missed_tokens(refresh.stakes.tokens, manifest.usage[0])
        after = found.model_refusals
        if hit:
            after = refusals.accepted(after, [Addition.REFRESH])
        elif manifest.succeeded or manifest.status in OBJECTIONS:
            after = refusals.suspected(after, [Addition.REFRESH], manifest.at)
        if after != found.model_refusals:
            changed[where.model_refusals] = after
        writes = {key: msgspec.json.encode(value) for key, value in changed.items()}
        outcome = Outcome(writes, refusals.notices(found.model_refusals, after, manifest.at))
        if not hit:
            return outcome, None
        expires_at = model.lease_from(manifest.at, lifetime).expires_at
        return outcome, replace(refresh, expires_at=expires_at, due_at=expires_at - LEAD_S, number=refresh.number + 1)

    def _awaited(self, refresh: Refresh, now: float) -> Awaited:
        seen_at = self._subagent_seen_at.get(refresh.session) or 0.0
        if refresh.awaited is Awaited.TOOL and seen_at > max(refresh.manifest.at, now - refresh.lifetime.seconds):
            return Awaited.SUBAGENT
        return refresh.awaited


def _may_go_on(admitted: Admitted, outcome: Outcome) -> bool:
    """Whether another request can be expected. A script may use a call only to get its answer in a fixed form."""
    client = admitted.request.client
    if outcome.open_calls:
        return client.program.tolerant or not admitted.is_first
    if client.subagent:
        return False
    return client.attended or (outcome.checkpoint is not None and outcome.checkpoint.has_follow_ups)


def _is_latest(refresh: Refresh, last: LastRequest | None) -> bool:
    return last is not None and last.at == refresh.manifest.at
