"""We must never be why a request keeps failing: what the provider has refused, and until when we go without it.

All that we remember of failures is one kind of record, `Refusals`, kept for each of three `Scopes`.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec

from headroom_core.conversation import keys
from headroom_core.hashing import fingerprint
from headroom_core.read.request import Request
from headroom_core.store.base import DAY
from headroom_core.usage.codes import Addition, worded

HOUR_S = 3600
LONGEST_REST_S = 30 * DAY
STRIKES = 2
"""After so many refusals in a row we take the blame, whatever the errors said."""


class Refusal(msgspec.Struct, frozen=True):
    """How often in a row a thing has been refused, and until when we do not add it."""

    strikes: int = 0
    until: float = 0.0


type Refusals = Mapping[Addition, Refusal]


class Scopes[T](NamedTuple):
    """One value for each reach that a refusal can have. None reaches beyond one login or key, on one host."""

    conversation: T
    """One conversation with one model, until its next success."""
    model: T
    """All of a client's conversations with one model, so that they do not each fail in turn."""
    account: T


def keys_for(request: Request, conversation: str) -> Scopes[str]:
    """Where the refusals that bear on a request are kept.

    Before a conversation has a response, its session stands for it, or else its prompt. A first request that comes
    back with other betas has been mended by the client, and starts afresh.
    """
    client = request.client
    model = request.envelope.model
    account = fingerprint(client.program.name, client.host, request.envelope.account or client.account)
    subject = conversation or (client.session or request.history.live.chain, client.subagent, request.betas)
    return Scopes(
        conversation=keys.refusals(account, model, subject, request.is_side),
        model=keys.refusals(account, model),
        account=keys.refusals(account),
    )


def released_keys_for(request: Request) -> list[str]:
    """Where version 0.2 kept them, for every login alike. They hold until they lapse."""
    client = request.client
    kind = (client.program.name, client.auth, client.has_anthropic_key)
    return [keys.refusals(*kind), keys.refusals(*kind, request.envelope.model)]


def barred(refusals: Refusals, now: float) -> frozenset[Addition]:
    """The things that we do not add just now."""
    return frozenset(addition for addition, refusal in refusals.items() if refusal.until > now)


def suspected(refusals: Refusals, additions: Collection[Addition], now: float) -> Refusals:
    """The refusals after a failure that these may have caused. Each further failure means a longer rest."""
    updated = dict(refusals)
    for addition in additions:
        strikes = refusals.get(addition, Refusal()).strikes + 1
        until = 0.0
        if strikes >= STRIKES:
            until = now + min(HOUR_S * 4 ** (strikes - STRIKES), LONGEST_REST_S)
        updated[addition] = Refusal(strikes, until)
    return updated


def refused(refusals: Refusals, additions: Collection[Addition], now: float) -> Refusals:
    """The refusals once we go without these at once."""
    updated = dict(refusals)
    for addition in additions:
        updated[addition] = Refusal(refusals.get(addition, Refusal()).strikes + 1, now + LONGEST_REST_S)
    return updated


def accepted(refusals: Refusals, additions: Collection[Addition]) -> Refusals:
    """The refusals once the provider has taken these."""
    return {addition: refusal for addition, refusal in refusals.items() if addition not in additions}


def changes(where: Scopes[str], before: Scopes[Refusals], after: Scopes[Refusals]) -> dict[str, bytes]:
    """What to store."""
    return {key: msgspec.json.encode(new) for key, old, new in zip(where, before, after, strict=True) if new != old}


def notices(before: Refusals, after: Refusals, now: float) -> list[str]:
    """What to tell the user about the things that we have just stopped adding."""
    return [
        f"The provider did not take {worded(addition)}, so Headroom goes without for this account and model for "
        f"{math.ceil((after[addition].until - now) / HOUR_S)} h. `headroom resume` tries again."
        for addition in barred(after, now) - barred(before, now)
    ]
