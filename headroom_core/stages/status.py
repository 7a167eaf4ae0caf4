"""What the store says about a request's conversation and client, in one round trip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from headroom_core.cache.model import LEASE_KINDS, Lease
from headroom_core.conversation import keys, refusals, trial
from headroom_core.conversation.dispatch import Dispatch
from headroom_core.conversation.refusals import Refusal, Refusals, Scopes
from headroom_core.store.resilient import ResilientStore
from headroom_core.usage.codes import Addition


@dataclass(frozen=True)
class Status:
    """What other requests, proxies and commands have left for a request to know."""

    known: bool = False
    """The store could be read."""
    paused: bool = False
    terms: bytes | None = None
    trial: bytes | None = None
    refusals: Scopes[Refusals] = Scopes({}, {}, {})
    dispatches: Mapping[str, Dispatch] = field(default_factory=dict)
    """By key."""

    def barred(self, now: float) -> frozenset[Addition]:
        """The things that we do not add for this account and model just now."""
        return refusals.barred(self.refusals.model, now) | refusals.barred(self.refusals.account, now)


def read(
    store: ResilientStore,
    conversation: str,
    refusal_keys: Scopes[str],
    released_keys: Sequence[str] = (),
    dispatch_keys: Sequence[str] = (),
) -> Status:
    """A request's status; an unknown one if the store cannot be read."""
    terms = keys.terms(conversation)
    stored = store.get([keys.PAUSED, trial.KEY, terms, *refusal_keys, *released_keys, *dispatch_keys])
    if stored is None:
        return Status()
    return Status(
        known=True,
        paused=keys.PAUSED in stored,
        terms=stored.get(terms),
        trial=stored.get(trial.KEY),
        refusals=Scopes(
            conversation=_refusals_in(stored, refusal_keys.conversation),
            model=_refusals_in(stored, refusal_keys.model),
            account=_refusals_in(stored, *released_keys, refusal_keys.account),
        ),
        dispatches={key: _decode_dispatch(stored[key]) for key in dispatch_keys if key in stored},
    )


def leases(store: ResilientStore, conversation: str) -> list[Lease]:
    """A conversation's leases; none if the store cannot be read."""
    stored = store.get([keys.lease(conversation, kind) for kind in LEASE_KINDS]) or {}
    return [msgspec.json.decode(value, type=Lease) for value in stored.values()]


def stored_lease(conversation: str, lease: Lease) -> dict[str, bytes]:
    """What to store to take out a lease."""
    return {keys.lease(conversation, lease.kind): msgspec.json.encode(lease)}


_decode_refusals = msgspec.json.Decoder(dict[Addition, Refusal]).decode
_decode_dispatch = msgspec.json.Decoder(Dispatch).decode


def _refusals_in(stored: Mapping[str, bytes], *wanted: str) -> Refusals:
    found: dict[Addition, Refusal] = {}
    for key in wanted:
        if key in stored:
            found |= _decode_refusals(stored[key])
    return found
