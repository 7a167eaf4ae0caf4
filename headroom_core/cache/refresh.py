"""When a refresh is worth its price.

Shortly before a cache entry expires, a request that generates nothing renews it for the price of one read. That pays
if the client then comes back in time, and so is spared a write. The longer a pause has lasted, the less likely that
is: in recorded sessions, the chance that the nth refresh is the one that bridges the pause is about `first / n`.
"""

from enum import Enum

from headroom_core.cache.model import Rates
from headroom_core.cache.trim import PAUSE_S

MIN_TOKENS = 20_000
"""Of a smaller prompt, much is the client's opening, which stays cached anyway."""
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


def is_worthwhile(
    number: int, awaited: Awaited, idle_s: float, *, tokens: int, rates: Rates, spent: float, trims_later: bool
) -> bool:
    """Whether the nth refresh of a pause is expected to save more than it costs.

    `spent` is what the conversation has cost so far, in input tokens. With `trims_later`, a long pause ends in a trim.
    """
    if tokens < MIN_TOKENS or idle_s > MAX_PAUSE_S:
        return False
    chance: float = awaited.value
    spared = rates.write - rates.read
    if awaited is Awaited.SUBAGENT:
        # The subagent is still at work, so its parent is all but sure to go on. Only the total price matters.
        return number * rates.read < chance * spared
    is_long = idle_s > PAUSE_S
    if is_long and trims_later:
        return False  # It would forfeit a trim, which shrinks the write and every read after it.
    if is_long and number * tokens * rates.read > BUDGET * spent:
        return False
    return chance / number * spared > rates.read
