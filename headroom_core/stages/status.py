"""What the store says about a request's conversation and client, in one round trip."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from headroom_core.cache.model import Lease, Leases
from headroom_core.conversation import keys, refusals
from headroom_core.conversation.lineage import Checkpoint, LastRequest
from headroom_core.conversation.refusals import Addition, Failures, Refusal, Refusals
from headroom_core.read.request import Request
from headroom_core.store.resilient import ResilientStore


@dataclass(frozen=True)
class Status:
    """What other requests, proxies and commands have left for a request to know."""

    known: bool = False
    """The store could be read."""
    paused: bool = False
    failures: Failures = Failures()
    model_refusals: Refusals = field(default_factory=dict)
    account_refusals: Refusals = field(default_factory=dict)
    leases: Leases = field(default_factory=dict)
    last_request: LastRequest | None = None
    terms: bytes | None = None

    def barred(self, now: float) -> frozenset[Addition]:
        """The things that we do not add for this client and model just now."""
        return refusals.barred(self.model_refusals, now) | refusals.barred(self.account_refusals, now)


@dataclass(frozen=True)
class StatusKeys:
    """Where the parts of one request's status are stored."""

    failures: str
    model_refusals: str
    account_refusals: str
    leases: str
    last_request: str
    terms: str

    @classmethod
    def of(cls, request: Request, checkpoint: Checkpoint, conversation: str) -> "StatusKeys":
        return cls(
            refusals.failures_key(request, checkpoint),
            refusals.model_key(request),
            refusals.account_key(request),
            keys.leases(conversation),
            keys.last_request(conversation, request.client.subagent),
            keys.terms(conversation),
        )


def read(store: ResilientStore, where: StatusKeys) -> Status:
    """A request's status; an unknown one if the store cannot be read."""
    stored = store.get([keys.PAUSED, *vars(where).values()])
    if stored is None:
        return Status()
    return Status(
        known=True,
        paused=keys.PAUSED in stored,
        failures=_decoded(stored, where.failures, _FAILURES) or Failures(),
        model_refusals=_decoded(stored, where.model_refusals, _REFUSALS) or {},
        account_refusals=_decoded(stored, where.account_refusals, _REFUSALS) or {},
        leases=_decoded(stored, where.leases, _LEASES) or {},
        last_request=_decoded(stored, where.last_request, _LAST_REQUEST),
        terms=stored.get(where.terms),
    )


_FAILURES = msgspec.json.Decoder(Failures)
_REFUSALS = msgspec.json.Decoder(dict[Addition, Refusal])
_LEASES = msgspec.json.Decoder(dict[str, Lease])
_LAST_REQUEST = msgspec.json.Decoder(LastRequest)


def _decoded[T](stored: Mapping[str, bytes], key: str, decoder: "msgspec.json.Decoder[T]") -> T | None:
    if key not in stored:
        return None
    return decoder.decode(stored[key])
