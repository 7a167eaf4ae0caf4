"""An account: what some requests to one model cost, on what, and what Headroom saved on them, by what means."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum

import msgspec
from msgspec.structs import astuple

from headroom_core.usage.manifest import THINKING, TRIM_COMPRESSOR, Share
from headroom_core.usage.prices import Price
from headroom_core.wire.reply import Usage


class Expense(StrEnum):
    """What money was spent on."""

    HISTORY = "rereading_history"
    FIRST_PROMPT = "rereading_first_prompt"
    NEW_INPUT = "new_input"
    OUTPUT = "output"
    EXPIRED = "cache_expired"
    NEW_MODEL = "miss_model_changed"
    NEW_OPENING = "miss_opening_changed"
    NEW_HISTORY = "miss_history_changed"
    OUR_MISS = "miss_by_headroom"
    NOT_CACHED = "miss_nothing_cached"
    OTHER_MISS = "miss_unexplained"
    SIDE_WORK = "advisors_and_compaction"
    REFRESHES = "refreshes"


class Lever(StrEnum):
    """A way in which Headroom saves money, or costs it."""

    SHORTENING = "shortening"
    REFRESHES = "refreshes"
    TRIMS = "trims"
    MARKERS = "cache_markers"
    RETRIEVAL = "retrieval"
    REFRESH_REQUESTS = "refresh_requests"
    REWRITES = "cache_rewrites"
    MEMORY = "memory"


type Cause = tuple[str, str]
"""The tool and the compressor that a saving is put down to. Words in brackets stand in where there is no tool."""

CACHE = "(cache)"
MARKERS = (CACHE, "cache markers")
REWRITE = (CACHE, "cache rewritten")
KEPT_ALIVE = (CACHE, "cache kept alive")
REFRESH_REQUESTS = (CACHE, "refresh requests")
EXTRA_TURNS = ("(extra turns)", "retrieval")
LOWER_TIER = ("(long context)", "surcharge avoided")

LEVERS = {
    TRIM_COMPRESSOR: Lever.TRIMS,
    MARKERS[1]: Lever.MARKERS,
    REWRITE[1]: Lever.REWRITES,
    KEPT_ALIVE[1]: Lever.REFRESHES,
    REFRESH_REQUESTS[1]: Lever.REFRESH_REQUESTS,
    "retrieval": Lever.RETRIEVAL,
    "memory": Lever.MEMORY,
}
"""The lever of each compressor's name. Any other is shortening."""


FREE = Price(0, 0, 0)


def fresh_cost(usage: Usage, tier: Price) -> float:
    return (
        usage.uncached * tier.input_rate + usage.written * tier.write_rate + usage.written_long * tier.write_long_rate
    )


def input_cost(usage: Usage, tier: Price) -> float:
    return fresh_cost(usage, tier) + usage.read * tier.read_rate


class Saving(msgspec.Struct):
    """What one cause saved. It is negative where we added tokens or cost."""

    requests: int = 0
    tokens: float = 0.0
    dollars: float = 0.0


class Account:
    """The sums over some requests of one conversation to one model, at one price. Its tokens leave refreshes out.

    Most requests are routine, and most carry the same shares as the one before. Those are priced in bulk.
    """

    def __init__(self, price: Price | None) -> None:
        self.price = price
        self.tariff = price or FREE
        self.requests = 0
        self.refreshes = 0
        self.input_tokens = 0
        self.cached_tokens = 0
        self.expenses: defaultdict[Expense, float] = defaultdict(float)
        self.savings: dict[Cause, Saving] = {}
        self.first_prompt = 0
        self.routine: list[Usage] = []
        """The requests, not yet priced, that read their first prompt and all of their history, in the lowest tier."""
        self.carried: Sequence[Share] = ()
        self.carried_scale = 1.0
        self.carried_requests = 0
        self.carried_rate = 0.0
        """The dollars that a carried token has saved in those requests together."""

    @property
    def paid_dollars(self) -> float:
        return sum(self.expenses.values())

    @property
    def saved_dollars(self) -> float:
        return sum(saving.dollars for saving in self.savings.values())

    @property
    def saved_tokens(self) -> float:
        return sum(saving.tokens for saving in self.savings.values())

    def spend(self, usage: Usage, tariff: Price, first_prompts: int) -> None:
        """Enter what was paid for some usage, of whose reads so many tokens were of the first prompt."""
        self.expenses[Expense.FIRST_PROMPT] += first_prompts * tariff.read_rate
        self.expenses[Expense.HISTORY] += (usage.read - first_prompts) * tariff.read_rate
        self.expenses[Expense.NEW_INPUT] += fresh_cost(usage, tariff)
        self.expenses[Expense.OUTPUT] += usage.output * tariff.output_rate

    def count(self, usage: Usage, requests: int) -> None:
        """Enter the input of so many requests."""
        self.requests += requests
        self.input_tokens += usage.input
        self.cached_tokens += usage.read

    def save(self, cause: Cause, tokens: float, dollars: float, requests: int = 1) -> None:
        """Enter a saving. `requests` is how many more requests the cause had a part in, if it has had one before."""
        saving = self.savings.get(cause)
        if saving is None:
            self.savings[cause] = Saving(requests or 1, tokens, dollars)
        else:
            saving.requests += requests
            saving.tokens += tokens
            saving.dollars += dollars

    def carry(self, shares: Sequence[Share], scale: float) -> None:
        """Enter the shares that were carried so far, and start to count the requests that carry these."""
        if requests := self.carried_requests:
            for share in self.carried:
                tokens = provider_tokens(share, self.carried_scale)
                self.save((share.tool, share.compressor), tokens * requests, tokens * self.carried_rate, requests)
        self.carried = shares
        self.carried_scale = scale
        self.carried_requests = 0
        self.carried_rate = 0.0

    def settle(self) -> "Account":
        """Price what was left for later. The sums are whole only after this."""
        self.carry(self.carried, self.carried_scale)
        if count := len(self.routine):
            total = Usage(*map(sum, zip(*map(astuple, self.routine), strict=True)))
            self.spend(total, self.tariff, count * self.first_prompt)
            self.count(total, count)
            self.routine.clear()
        return self


def provider_tokens(share: Share, scale: float) -> float:
    """A share in the provider's tokens. That of thinking is counted in them already."""
    if share.tool == THINKING:
        return share.tokens
    return share.tokens * scale
