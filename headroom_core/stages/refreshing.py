"""Refreshes: planned when a request has ended, checked when they are due, and recorded like any request.

Whether one is worth its price is in `cache.refresh`. The request waits in memory only, and the core never sees its key.
"""

from dataclasses import dataclass, replace

import msgspec

from headroom_core.cache import model
from headroom_core.cache.clock import SLACK_S, Moment
from headroom_core.cache.model import Lease, Occasion
from headroom_core.cache.refresh import INTERVAL_S, LEAD_S, NO_HABIT, Awaited, Stakes, is_worthwhile
from headroom_core.conversation import keys, refusals
from headroom_core.conversation.checkpoint import Growth
from headroom_core.conversation.ledger import Writes
from headroom_core.conversation.refusals import Scopes
from headroom_core.conversation.seen import SeenResults
from headroom_core.memo import Memo
from headroom_core.read.client import Client
from headroom_core.read.request import read_envelope
from headroom_core.settings import Settings
from headroom_core.stages import status, trimming
from headroom_core.stages.admission import Admitted
from headroom_core.stages.outgoing import Outgoing
from headroom_core.stages.settlement import Aftermath
from headroom_core.store.resilient import ResilientStore
from headroom_core.usage.codes import Addition, CacheState, Reason
from headroom_core.usage.manifest import Manifest
from headroom_core.wire.errors import OBJECTIONS, UNANSWERED
from headroom_core.wire.shape import Wire
from headroom_core.wire.splice import splice

REHEARSAL_DELAY_S = 2
GENERATED = "A cache refresh was answered with {:,} tokens of output, so this host does not pass `max_tokens: 0` on."

_SUBAGENTS_SEEN_AT: Memo[str, float] = Memo(256)


@dataclass(frozen=True)
class Refresh:
    """A request that may be sent again, to keep its cache entry alive."""

    owner: str
    """The agent whose request it was. A newer refresh of the same owner takes this one's place."""
    client: Client
    wire: Wire
    route: str
    sent: bytes
    manifest: Manifest
    """That of the client's request."""
    refusal_keys: Scopes[str]
    stakes: Stakes
    awaited: Awaited
    expires_at: float
    due_at: float
    number: int = 1


class _Pause(msgspec.Struct, frozen=True):
    """A pause that has been counted towards a habit."""

    since: float = 0.0
    habit: str = ""
    """The habit's key."""


class Refreshing:
    """Plans, checks and records refreshes, and learns from the pauses that they are for."""

    def __init__(self, store: ResilientStore, seen_results: SeenResults) -> None:
        self._store = store
        self._seen_results = seen_results
        self._subagent_seen_at = _SUBAGENTS_SEEN_AT.apart()

    def plan(self, owner: str, outgoing: Outgoing, manifest: Manifest, aftermath: Aftermath) -> Refresh | None:
        """The first refresh after a request, unless it can have none."""
        admitted = outgoing.admitted
        request = admitted.request
        now = admitted.now.at
        if request.client.subagent:
            self._subagent_seen_at.put(request.client.session, now)
        growth = aftermath.growth
        if not growth or not manifest.usage or not _is_allowed(admitted):
            return None
        awaited = Awaited.TOOL if aftermath.awaits_tool else Awaited.USER
        stakes = Stakes(
            tokens=manifest.usage[0].input - manifest.usage[0].uncached,
            shared_tokens=growth.shared_tokens,
            price=admitted.cache.price,
            spent=growth.spent,
            trims_later=awaited is Awaited.USER and trimming.follows_long_pause(self._seen_results, outgoing),
        )
        expires_at = now + admitted.cache.lifetime.seconds
        due_at = expires_at - LEAD_S
        if admitted.settings.rehearsal:
            due_at = now + REHEARSAL_DELAY_S
        elif not _may_go_on(admitted, growth, awaited) or not is_worthwhile(1, awaited, due_at - now, stakes):
            return None
        if not request.wire.refresh(request.envelope):
            return None
        return Refresh(
            owner=owner,
            client=request.client,
            wire=request.wire,
            route=request.route,
            sent=outgoing.body,
            manifest=manifest,
            refusal_keys=admitted.refusal_keys,
            stakes=stakes,
            awaited=awaited,
            expires_at=expires_at,
            due_at=due_at,
        )

    def body_if_wanted(self, refresh: Refresh, settings: Settings, now: Moment) -> bytes | None:
        """The request to send for a refresh that is due, or None if refreshing stops here."""
        if not settings.refresh or settings.paused or now.at >= refresh.expires_at - SLACK_S / 2:
            return None
        conversation = refresh.manifest.conversation
        found = status.read(self._store, conversation, refresh.refusal_keys)
        if found.paused or Addition.REFRESH in found.barred(now.at) or not self._is_latest(refresh):
            return None
        if not (refresh.number == 1 if settings.rehearsal else self._is_worthwhile(refresh, now.at)):
            return None
        edits = refresh.wire.refresh(read_envelope(refresh.wire, refresh.route, refresh.sent))
        lease = Lease(now, refresh.manifest.lifetime, Occasion.REFRESHED)
        # Without its lease, a later request could take the cache that it kept for cold.
        if not edits or self._store.write({}, status.stored_lease(conversation, lease)) is None:
            return None
        return splice(refresh.sent, edits)

    def settle(self, refresh: Refresh, manifest: Manifest) -> tuple[Aftermath, Refresh | None]:
        """The aftermath of a refresh, and the next one. There is none after an error, a miss or any output."""
        before = status.read(self._store, manifest.conversation, refresh.refusal_keys).refusals
        output = sum(usage.output for usage in manifest.usage)
        hit = bool(manifest.usage) and not model.missed_tokens(refresh.stakes.tokens, manifest.usage[0])
        after = before
        warnings = []
        if output:
            after = before._replace(account=refusals.refused(before.account, [Addition.REFRESH], manifest.at))
            warnings = [GENERATED.format(output), *refusals.notices(before.account, after.account, manifest.at)]
        elif hit:
            after = before._replace(model=refusals.accepted(before.model, [Addition.REFRESH]))
        elif manifest.succeeded or manifest.status in (*UNANSWERED, *OBJECTIONS):
            after = before._replace(model=refusals.suspected(before.model, [Addition.REFRESH], manifest.at))
            warnings = refusals.notices(before.model, after.model, manifest.at)
        aftermath = Aftermath(refusals.changes(refresh.refusal_keys, before, after), warnings)
        if output or not hit:
            return aftermath, None
        expires_at = manifest.at + manifest.lifetime
        return aftermath, replace(refresh, expires_at=expires_at, due_at=expires_at - LEAD_S, number=refresh.number + 1)

    def note_return(self, admitted: Admitted, manifest: Manifest) -> Writes:
        """What to store if a request ends a pause that was counted. Any proxy on the store may have counted it."""
        since = admitted.checkpoint.at
        if not admitted.is_turn or manifest.at - since < INTERVAL_S or not _could_use_cache(manifest):
            return {}
        key = keys.pause(admitted.conversation.id, admitted.request.client.agent)
        pause = self._stored(key, _Pause())
        if pause.since != since:
            return {}
        habit = self._stored(pause.habit, NO_HABIT).with_return(admitted.now.at - since)
        return {pause.habit: msgspec.json.encode(habit), key: msgspec.json.encode(_Pause())}

    def _is_latest(self, refresh: Refresh) -> bool:
        """The store names one request of each agent, so of several proxies only the one that sent it refreshes."""
        key = keys.last_request(refresh.manifest.conversation, refresh.client.agent)
        return (self._store.get([key]) or {}).get(key) == repr(refresh.manifest.at).encode()

    def _is_worthwhile(self, refresh: Refresh, now: float) -> bool:
        """Whether a refresh should repay, by what its kind of client has done before. This counts its pause, too."""
        client = refresh.client
        since = refresh.manifest.at
        key = keys.habit(client.program.name, client.attended, bool(client.subagent), refresh.awaited.name)
        habit = self._stored(key, NO_HABIT)
        if refresh.number == 1:
            pause = {keys.pause(refresh.manifest.conversation, client.agent): _Pause(since, key)}
            counted = {key: habit.with_pause(), **pause}
            self._store.put_or_queue({name: msgspec.json.encode(value) for name, value in counted.items()})
        if self._waits_for_subagent(refresh, now):
            return is_worthwhile(refresh.number, Awaited.SUBAGENT, now - since, refresh.stakes)
        return is_worthwhile(refresh.number, refresh.awaited, now - since, refresh.stakes, habit)

    def _waits_for_subagent(self, refresh: Refresh, now: float) -> bool:
        if refresh.awaited is not Awaited.TOOL or refresh.client.subagent:
            return False
        seen_at = self._subagent_seen_at.get(refresh.client.session) or 0.0
        return seen_at > max(refresh.manifest.at, now - refresh.manifest.lifetime)

    def _stored[T](self, key: str, default: T) -> T:
        found = self._store.get([key])
        return msgspec.json.decode(found[key], type=type(default)) if found else default


def _is_allowed(admitted: Admitted) -> bool:
    """Under a login we send no request of our own, and elsewhere only where it is known to be billed by the token."""
    client = admitted.request.client
    settings = admitted.settings
    if not settings.refresh or not admitted.is_turn or client.login or admitted.halt is Reason.HELD_OUT:
        return False
    return client.has_anthropic_key or settings.names_gateway(client.host)


def _could_use_cache(manifest: Manifest) -> bool:
    """Whether a request read what we kept cached for it, or would have. Some clients change their prompt each time."""
    if not manifest.usage or manifest.first or manifest.drift or manifest.cache is CacheState.NEW_MODEL:
        return False
    was_kept = manifest.cache is CacheState.REFRESHED
    return not (was_kept and model.missed_tokens(manifest.previous_input, manifest.usage[0]))


def _may_go_on(admitted: Admitted, growth: Growth, awaited: Awaited) -> bool:
    """Whether another request can be expected. A script may use a call only to get its answer in a fixed form."""
    client = admitted.request.client
    if awaited is Awaited.TOOL:
        return client.program.tolerant or not admitted.is_first
    if client.subagent:
        return False
    return client.attended or growth.has_follow_ups
