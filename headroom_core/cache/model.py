"""The one model of the provider's cache: how many tokens it holds of a conversation, until when, and at what prices.

It is fed by usage figures and by the wall clock, which is passed in. An entry lives for its lifetime from the start
of the last request that wrote or read it, and each model has entries of its own.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from headroom_core.usage.manifest import CacheState
from headroom_core.usage.prices import Price
from headroom_core.wire.reply import Usage
from headroom_core.wire.shape import Lifetime, Wire

STEP_TOKENS = 2048
"""Providers cache in steps of up to this size, so a smaller shortfall is no miss."""
CLOCK_SLACK_S = 10
"""The provider's clock starts a little after ours, so an entry counts as expired only this much later."""


@dataclass(frozen=True)
class Rates:
    """Prices, as multiples of that of an uncached input token. The defaults are for a model without a price."""

    read: float = 0.1
    write: float = 1.0
    write_long: float = 2.0
    output: float = 5.0

    def cost(self, usage: Usage) -> float:
        """What a request cost, in uncached input tokens."""
        written = usage.written * self.write + usage.written_long * self.write_long
        return usage.uncached + usage.read * self.read + written + usage.output * self.output


class Lease(msgspec.Struct, frozen=True):
    """How long one model has a conversation cached."""

    used_at: float
    """When the client's last request started."""
    expires_at: float
    """A refresh moves this, and not `used_at`."""


type Leases = Mapping[str, Lease]
"""A conversation's leases, by model."""


@dataclass(frozen=True)
class Cache:
    """What the provider holds of a conversation as a request arrives."""

    state: CacheState
    tokens: int
    idle_s: float
    """The time since the client's last request."""
    lifetime: Lifetime
    rates: Rates

    @property
    def is_alive(self) -> bool:
        return self.state in (CacheState.WARM, CacheState.REFRESHED)

    @property
    def write_rate(self) -> float:
        """The price of writing this request's history."""
        return self.rates.write_long if self.lifetime.long else self.rates.write


def rates_of(price: Price | None, wire: Wire) -> Rates:
    """A model's prices, or the usual ones of its API if it has none."""
    if price is None or not price.input:
        return Rates(write=wire.write_price)
    return Rates(price.read / price.input, price.write, price.write_long, price.output / price.input)


def cache_at(now: float, leases: Leases, model: str, tokens: int, lifetime: Lifetime, rates: Rates) -> Cache:
    """The cache that a request for this model finds. `tokens` is the size of the request before it."""
    if not leases:
        return Cache(CacheState.UNKNOWN, tokens, 0.0, lifetime, rates)
    last_used = max(lease.used_at for lease in leases.values())
    return Cache(_state(now, leases.get(model), last_used, lifetime), tokens, now - last_used, lifetime, rates)


def lease_from(started_at: float, lifetime: Lifetime) -> Lease:
    """The lease that a client's request takes out."""
    return Lease(started_at, started_at + lifetime.seconds)


def used(leases: Leases, model: str, started_at: float, lifetime: Lifetime) -> Leases:
    """The leases after a client's request. It never shortens one, as its marker may be of a shorter kind."""
    lease = lease_from(started_at, lifetime)
    earlier = leases.get(model, lease)
    return {**leases, model: Lease(max(lease.used_at, earlier.used_at), max(lease.expires_at, earlier.expires_at))}


def refreshed(leases: Leases, model: str, started_at: float, lifetime: Lifetime) -> Leases:
    """The leases after a refresh."""
    if model not in leases:
        return leases
    lease = leases[model]
    return {**leases, model: Lease(lease.used_at, max(lease.expires_at, started_at + lifetime.seconds))}


def missed_tokens(cached: int, usage: Usage) -> int:
    """How many of so many cached tokens a request failed to read; none if that is within a step."""
    shortfall = min(cached, usage.input) - usage.read
    return shortfall if shortfall > STEP_TOKENS else 0


def _state(now: float, lease: Lease | None, last_used: float, lifetime: Lifetime) -> CacheState:
    if lease is None:
        return CacheState.NEW_MODEL
    if now > lease.expires_at + CLOCK_SLACK_S:
        return CacheState.EXPIRED if lease.used_at == last_used else CacheState.NEW_MODEL
    unrefreshed_until = lease.used_at + lifetime.seconds
    if now > unrefreshed_until and lease.expires_at > unrefreshed_until:
        return CacheState.REFRESHED
    return CacheState.WARM
