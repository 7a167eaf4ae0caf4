"""We must never be why a request keeps failing: what the provider has refused, and for how long we then stop.

`Failures` is about one conversation and lasts until its next success. `Refusals` is about every conversation of one
kind of client with one model, so that a thing which the provider will not take does not fail each of them in turn.
"""

import math
from collections.abc import Collection, Mapping
from enum import StrEnum

import msgspec

from headroom_core.conversation import keys
from headroom_core.conversation.lineage import Checkpoint
from headroom_core.read.request import Request

HOUR_S = 3600
LONGEST_REST_S = 30 * 24 * HOUR_S
STRIKES = 2
"""After so many failures in a row we take the blame, whatever the errors said."""


class Addition(StrEnum):
    """A kind of thing that we add to the traffic, and that a provider may refuse."""

    TOOL = "the retrieval tool"
    LATE_TOOL = "the retrieval tool in mid-conversation"
    TRIM = "trims"
    REFRESH = "cache refreshes"
    EDITS = "new edits"


class Failures(msgspec.Struct, frozen=True, omit_defaults=True):
    """The failures of a conversation's requests since its last success."""

    count: int = 0
    """How many of those requests had something new of ours."""
    nothing_new: bool = False
    """The next request carries nothing new."""
    no_added_betas: bool = False
    hints_refused: bool = False
    resend_asked: bool = False
    """We have asked the client for its whole history, and do not ask twice."""


class Refusal(msgspec.Struct, frozen=True):
    """How often in a row a thing has been refused, and until when we do not add it."""

    strikes: int = 0
    until: float = 0.0


type Refusals = Mapping[Addition, Refusal]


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


def refused(refusals: Refusals, addition: Addition, now: float) -> Refusals:
    """The refusals once the provider has said plainly that it will not take this."""
    return {**refusals, addition: Refusal(STRIKES, now + LONGEST_REST_S)}


def accepted(refusals: Refusals, additions: Collection[Addition]) -> Refusals:
    """The refusals once the provider has taken these."""
    return {addition: refusal for addition, refusal in refusals.items() if addition not in additions}


def notices(before: Refusals, after: Refusals, now: float) -> list[str]:
    """What to tell the user about the things that we have just stopped adding."""
    return [
        f"The provider did not take {addition}, so Headroom goes without for this client and model for "
        f"{math.ceil((after[addition].until - now) / HOUR_S)} h. `headroom resume` tries again."
        for addition in barred(after, now) - barred(before, now)
    ]


def failures_key(request: Request, checkpoint: Checkpoint) -> str:
    """Where the failures of a request's conversation are counted.

    Before a conversation has a response, its session stands for it, or else its prompt. A first request that comes
    back with other betas has been mended by the client, and starts afresh.
    """
    client = request.client
    subject = checkpoint.conversation or (client.session or request.history.live.chain, client.subagent, request.betas)
    return keys.failures(subject, request.envelope.model, request.is_side)


def model_key(request: Request) -> str:
    """Where the refusals of a request's kind of client and model are kept."""
    client = request.client
    return keys.refusals(client.program.name, client.auth, client.has_anthropic_key, request.envelope.model)


def account_key(request: Request) -> str:
    """Where those are kept that hold for every model."""
    client = request.client
    return keys.refusals(client.program.name, client.auth, client.has_anthropic_key)
