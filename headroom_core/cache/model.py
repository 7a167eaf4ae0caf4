"""The one model of the provider's cache: how many tokens it holds of a conversation, until when, and at what prices.

It is fed by usage figures and by the wall clock, which is passed in. An entry lives for its lifetime from the start
of the last request that wrote or read it. So each request takes out a lease as it leaves, whatever becomes of it.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

import msgspec

from headroom_core.cache.clock import SLACK_S, Moment
from headroom_core.usage.codes import CacheState
from headroom_core.usage.prices import Price
from headroom_core.wire.reply import Usage
from headroom_core.wire.shape import LIFETIMES, Lifetime

STEP_TOKENS = 2048
"""Providers cache in steps of up to this size, so a smaller shortfall is no miss."""
PAUSE_S = 15 * 60
"""After a shorter pause no cache counts as cold, whatever its lifetime."""


class Occasion(StrEnum):
    """When a lease was taken out."""

    SENT = "sent"
    REFRESHED = "refreshed"
    ENDED = "ended"
    """Hidden rounds and server tools renew the cache until a response ends. By then we also have its `Date`."""


class Lease(msgspec.Struct, frozen=True, omit_defaults=True):
    """A request of any branch of a conversation, to any model, that may have put its history in the cache."""

    taken: Moment
    seconds: int
    occasion: Occasion = Occasion.SENT

    @property
    def kind(self) -> str:
        """A lease replaces only an earlier one of its own kind, so it is written without a look at the others."""
        return str(self.seconds) if self.occasion is Occasion.SENT else self.occasion


LEASE_KINDS = (Occasion.REFRESHED, Occasion.ENDED, *(str(lifetime.seconds) for lifetime in LIFETIMES))


@dataclass(frozen=True)
class Cache:
    """What the provider holds of a conversation as a request arrives."""

    state: CacheState
    tokens: int
    lifetime: Lifetime
    price: Price
    is_cold: bool = False
    """It is certain that the provider holds none of the history, for any branch or model."""

    @property
    def is_alive(self) -> bool:
        return self.state in (CacheState.WARM, CacheState.REFRESHED)

    @property
    def read_multiple(self) -> float:
        """The price of reading a token, as a multiple of that of input."""
        return self.price.read / self.price.input

    @property
    def write_multiple(self) -> float:
        """The same for writing one with this request's lifetime."""
        return self.price.write_long if self.lifetime.long else self.price.write


def cache_at(now: Moment, leases: Collection[Lease], tokens: int, lifetime: Lifetime, price: Price) -> Cache:
    """The cache that a request finds. `tokens` is the size of the request before it.

    A read renews an entry for the entry's own lifetime, so the longest that was ever asked for counts from the latest
    request.
    """
    idle_s = dict.fromkeys(Occasion, math.inf)
    for lease in leases:
        idle_s[lease.occasion] = min(idle_s[lease.occasion], now.since(lease.taken))
    if idle_s[Occasion.SENT] == math.inf:
        return Cache(CacheState.UNKNOWN, tokens, lifetime, price)
    longest_s = max(lease.seconds for lease in leases) + SLACK_S
    if idle_s[Occasion.SENT] <= longest_s:
        return Cache(CacheState.WARM, tokens, lifetime, price)
    if idle_s[Occasion.REFRESHED] <= longest_s:
        return Cache(CacheState.REFRESHED, tokens, lifetime, price)
    is_cold = min(idle_s[Occasion.SENT], idle_s[Occasion.ENDED]) > max(longest_s, PAUSE_S)
    return Cache(CacheState.EXPIRED, tokens, lifetime, price, is_cold)


def missed_tokens(cached: int, usage: Usage) -> int:
    """How many of so many cached tokens a request failed to read; none if that is within a step."""
    shortfall = min(cached, usage.input) - usage.read
    return shortfall if shortfall > STEP_TOKENS else 0
