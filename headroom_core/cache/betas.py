"""Sticky betas. The set of beta tokens is part of the cached prompt, so one that a client drops is sent again."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from headroom_core.stages.plan import Plan
from headroom_core.wire.shape import Wire


class Betas(NamedTuple):
    sent: Sequence[str]
    """By the client."""
    forwarded: Sequence[str]
    """The same, unless the header has to change."""
    union: Mapping[str, Sequence[str]]
    """By model, for the next request."""

    def header(self, wire: Wire) -> dict[str, str]:
        return {} if self.forwarded is self.sent else {wire.beta_header: ",".join(self.forwarded)}


def tokens_in(header: str) -> list[str]:
    return list(dict.fromkeys(filter(None, (token.strip() for token in header.split(",")))))


def sticky(plan: Plan, sent: Sequence[str]) -> Betas:
    request, earlier = plan.request, {} if plan.refused else plan.ancestor.betas
    model, envelope = request.envelope.model, request.envelope
    known = earlier.get(model, ())
    # A thread keeps the set that it was created with.
    fixed = request.wire.fixes_betas and envelope.parent is not None and model in earlier
    forwarded = known if fixed else list(dict.fromkeys([*known, *sent]))
    union = earlier if request.is_side else {**earlier, model: forwarded}
    return Betas(sent, sent if set(forwarded) == set(sent) else forwarded, union)
