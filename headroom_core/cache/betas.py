"""Sticky betas. The set of beta tokens is part of the cached prompt, so one that a client drops is sent again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from headroom_core.read.request import Request

ENTITLEMENTS = ("context-1m", "fast-mode")
"""The starts of the betas that set a price or an entitlement. They go out exactly when the client sends them."""


@dataclass(frozen=True)
class Betas:
    """The betas of one request."""

    forwarded: Sequence[str]
    union: Mapping[str, Sequence[str]]
    """By model, for the next request."""
    added: int = 0
    changed: bool = False
    """The header has to be written anew."""


def tokens_in(header: str) -> list[str]:
    """The tokens in a header's value, each once."""
    tokens = (token.strip() for token in header.split(","))
    return list(dict.fromkeys(token for token in tokens if token))


def sticky(request: Request, earlier: Mapping[str, Sequence[str]]) -> Betas:
    """The betas to forward. `earlier` has those that the client has sent in this conversation, by model."""
    model = request.envelope.model
    sent = request.betas
    known = [beta for beta in earlier.get(model, ()) if beta in sent or not beta.startswith(ENTITLEMENTS)]
    new = [beta for beta in sent if beta not in known]
    if request.wire.fixes_betas and request.envelope.parent and model in earlier:
        # A thread keeps the set that it was created with.
        new = [beta for beta in new if beta.startswith(ENTITLEMENTS)]
    forwarded = known + new
    union = earlier if request.is_side else {**earlier, model: forwarded}
    return Betas(forwarded, union, added=len(set(forwarded) - set(sent)), changed=set(forwarded) != set(sent))
