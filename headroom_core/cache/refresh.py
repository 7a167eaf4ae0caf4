"""When a refresh is worth its price.

Shortly before a cache entry expires, a request that generates nothing renews it for the price of one read. That pays
if the client then comes back in time, and so is spared a write. The longer a pause has lasted, the less likely that
is: in recorded sessions, the chance that the nth refresh is the one that bridges the pause is about `first / n`.
"""

from dataclasses import dataclass
from enum import Enum

from headroom_core.cache.model import Rates
from headroom_core.cache.trim import PAUSE_S

MIN_TOKENS = 15_000
"""The least that a conversation has to have cached of its own."""
LEAD_S = 20
"""A refresh is due this long before the entry expires."""
MAX_PAUSE_S = 3400
"""No refresh is made later in a pause than this. It bounds their number, and how long a key waits in memory."""
BUDGET = 0.04
"""In a long pause, refreshes stop at this share of what the conversation has cost: the client may never return."""


class Awaited(Enum):
    """What a silent client is waiting for, with the chance that the first refresh bridges its pause."""

    USER = 0.25
    TOOL = 0.6
    SUBAGENT = 0.9


@dataclass(frozen=True)
class Stakes:
    """What a pause in one conversation puts at risk."""

    tokens: int
    """What is cached, all of which a refresh reads."""
    shared_tokens: int
    """The part of it that other conversations keep cached anyway."""
    rates: Rates
    spent: float
    """What the conversation has cost so far, in input tokens."""
    trims_later: bool
    """A long pause ends in a trim."""

    @property
    def own_tokens(self) -> int:
        return self.tokens - self.shared_tokens


def is_worthwhile(number: int, awaited: Awaited, idle_s: float, stakes: Stakes) -> bool:
    """Whether the nth refresh of a pause is expected to save more than it costs."""
    if stakes.own_tokens < MIN_TOKENS or idle_s > MAX_PAUSE_S:
        return False
    chance: float = awaited.value
    price = stakes.tokens * stakes.rates.read
    spared = stakes.own_tokens * (stakes.rates.write - stakes.rates.read)
    if awaited is not Awaited.SUBAGENT and idle_s > PAUSE_S:  # A subagent at work is no sign that anyone has left.
        if stakes.trims_later:
            return False  # It would forfeit a trim, which shrinks the write and every read after it.
        if number * price > BUDGET * stakes.spent:
            return False
    return chance / number * spared > price
