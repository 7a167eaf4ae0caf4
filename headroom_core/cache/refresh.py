"""When a refresh is worth its price.

Shortly before a cache entry expires, a request that generates nothing renews it for the price of one read. That pays
if the client then comes back in time, and so is spared a write. The longer a pause has lasted, the less likely that
is: in recorded sessions, the chance that the nth refresh is the one that bridges the pause is about `first / n`. That
is only where we start. Each kind of client then shows a `Habit` of its own.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from itertools import count, takewhile

import msgspec

from headroom_core.cache.model import PAUSE_S
from headroom_core.usage.prices import Price
from headroom_core.wire.shape import FIVE_MINUTES

MIN_TOKENS = 15_000
"""The least that a conversation has to have cached of its own."""
LEAD_S = 20
"""A refresh is due this long before the entry expires."""
INTERVAL_S = FIVE_MINUTES.seconds - LEAD_S
MAX_PAUSE_S = 3400
"""No refresh is made later in a pause than this. It bounds their number, and how long a key waits in memory."""
BUDGET = 0.04
"""In a long pause, refreshes stop at this share of what the conversation has cost: the client may never return."""
ASSUMED_RETURNS = 0.6
"""How many observed returns the chance that we start from is worth."""
REMEMBERED_PAUSES = 100
"""Beyond this a habit's counts are halved, so that it follows a client that changes."""


class Awaited(Enum):
    """What a silent client is waiting for, with the chance that the first refresh bridges its pause."""

    USER = 0.25
    TOOL = 0.6
    SUBAGENT = 0.9


class Habit(msgspec.Struct, frozen=True):
    """How one kind of client's pauses have ended. They are counted whether or not they were refreshed."""

    pauses: float = 0.0
    returns: Mapping[int, float] = {}
    """For each n, how many of them the nth refresh would have bridged."""

    def chance(self, number: int, awaited: Awaited) -> float:
        """The chance that the nth refresh bridges a pause which has lasted until it is due."""
        assumed: float = awaited.value / number
        lasted = self.pauses - sum(returns for earlier, returns in self.returns.items() if earlier < number)
        returned = self.returns.get(number, 0.0)
        return (returned + ASSUMED_RETURNS) / (max(lasted, returned) + ASSUMED_RETURNS / assumed)

    def with_pause(self) -> "Habit":
        """The habit once another pause has lasted until its first refresh is due."""
        weight = 0.5 if self.pauses >= REMEMBERED_PAUSES else 1.0
        return Habit(self.pauses * weight + 1, {number: each * weight for number, each in self.returns.items()})

    def with_return(self, idle_s: float) -> "Habit":
        """The habit once one of its pauses has ended after so long. The cache outlives the shortest by itself."""
        number = math.ceil((idle_s - FIVE_MINUTES.seconds) / INTERVAL_S)
        if not 1 <= number <= MAX_PAUSE_S / INTERVAL_S:
            return self
        return Habit(self.pauses, {**self.returns, number: self.returns.get(number, 0.0) + 1})


NO_HABIT = Habit()


@dataclass(frozen=True)
class Stakes:
    """What a pause in one conversation puts at risk."""

    tokens: int
    """What is cached, all of which a refresh reads."""
    shared_tokens: int
    """The part of it that other conversations keep cached anyway."""
    price: Price
    spent: float
    """What the conversation has cost so far, in input tokens."""
    trims_later: bool
    """A long pause ends in a trim."""

    @property
    def own_tokens(self) -> int:
        return self.tokens - self.shared_tokens

    @property
    def refresh_cost(self) -> float:
        """In dollars."""
        return self.tokens * self.price.read_rate

    @property
    def write_spared(self) -> float:
        """The dollars that are saved if the pause is bridged."""
        return self.own_tokens * (self.price.write_rate - self.price.read_rate)


def is_worthwhile(number: int, awaited: Awaited, idle_s: float, stakes: Stakes, habit: Habit = NO_HABIT) -> bool:
    """Whether the nth refresh of a pause, with those that may follow it, is expected to save more than it costs."""
    if stakes.own_tokens < MIN_TOKENS:
        return False

    def is_allowed(later: int) -> bool:
        return _is_allowed(later, awaited, idle_s + (later - number) * INTERVAL_S, stakes)

    gain = 0.0
    for later in reversed(list(takewhile(is_allowed, count(number)))):
        chance = habit.chance(later, awaited)
        gain = max(chance * stakes.write_spared + (1 - chance) * gain - stakes.refresh_cost, 0.0)
    return gain > 0


def _is_allowed(number: int, awaited: Awaited, idle_s: float, stakes: Stakes) -> bool:
    if idle_s > MAX_PAUSE_S:
        return False
    if idle_s <= PAUSE_S or awaited is Awaited.SUBAGENT:  # A subagent at work is no sign that anyone has left.
        return True
    if stakes.trims_later:
        return False  # It would forfeit a trim, which shrinks the write and every read after it.
    return number * stakes.refresh_cost <= BUDGET * stakes.spent * stakes.price.input_rate
