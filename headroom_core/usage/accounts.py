"""An account: what some requests to one model cost, on what, and what Headroom saved on them, by what means.

It counts tokens, by the rate at which they are billed. Dollars are worked out only at the end, so that the same counts
give them at list prices and at a plan's weights.
"""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import zip_longest

import msgspec

from headroom_core.usage.manifest import THINKING, TRIM_COMPRESSOR, Share
from headroom_core.usage.prices import Price
from headroom_core.wire.reply import Usage

type Tokens = list[float]
"""A count for each of a price's rates, in the order of `Usage`."""

UNCACHED, READ, WRITTEN, WRITTEN_LONG, OUTPUT = range(5)
NO_PRICE = Price(0, 0, 0)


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
    LONG_TURN = "miss_long_turn"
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
OUR_CALLS = ("(retrieval calls)", "retrieval")
EXTRA_TURNS = ("(extra turns)", "retrieval")
LOWER_TIER = ("(long context)", "surcharge avoided")
_UNSCALED = frozenset({THINKING, OUR_CALLS[0]})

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


class Saving(msgspec.Struct):
    """What one cause saved. It is negative where we added tokens or cost."""

    requests: int = 0
    tokens: float = 0.0
    dollars: float = 0.0


def no_tokens() -> Tokens:
    return [0.0, 0.0, 0.0, 0.0, 0.0]


def tokens_of(usage: Usage) -> Tokens:
    return [usage.uncached, usage.read, usage.written, usage.written_long, usage.output]


def fresh_kind(usage: Usage) -> int:
    """How a request was billed for most of the input that it did not read from the cache."""
    if usage.written >= usage.written_long:
        return WRITTEN if usage.written >= usage.uncached else UNCACHED
    return WRITTEN_LONG if usage.written_long >= usage.uncached else UNCACHED


def provider_tokens(share: Share, scale: float) -> float:
    """A share in the provider's tokens. Those of thinking and of calls are counted in them already."""
    return share.tokens if share.tool in _UNSCALED else share.tokens * scale


class Counts:
    """The tokens that were billed at one tier of a price, and those that would have been without us."""

    def __init__(self, price: Price) -> None:
        self.price = price
        self.paid = no_tokens()
        """What the client's own requests were billed for."""
        self._missed = no_tokens()
        self._first_prompts = 0
        self._set_apart: defaultdict[Expense, Tokens] = defaultdict(no_tokens)
        self._spared: defaultdict[Cause, Tokens] = defaultdict(no_tokens)
        self._requests: defaultdict[Cause, int] = defaultdict(int)
        self._shares: Sequence[Share] = ()
        self._scale = 1.0
        self._carried = 0.0
        self._turn = 0
        """How many requests have carried shares since the sums were last whole."""

    def pay(self, usage: Usage, first_prompt: int) -> None:
        """Enter a round of a client's request, which begins with a first prompt of this size."""
        paid = self.paid
        paid[UNCACHED] += usage.uncached
        paid[READ] += usage.read
        paid[WRITTEN] += usage.written
        paid[WRITTEN_LONG] += usage.written_long
        paid[OUTPUT] += usage.output
        self._first_prompts += usage.read if usage.read < first_prompt else first_prompt

    def pay_for(self, expense: Expense, usage: Usage) -> None:
        """Enter usage that is all one expense."""
        _add(self._set_apart[expense], tokens_of(usage))

    def blame(self, expense: Expense, usage: Usage, missed: float) -> None:
        """Put some of the input that a request did not read down to a miss. It would otherwise count as new."""
        part = missed / (usage.input - usage.read)
        tokens = [part * usage.uncached, 0, part * usage.written, part * usage.written_long, 0]
        _add(self._set_apart[expense], tokens)
        _add(self._missed, tokens)

    def spare(self, cause: Cause, kind: int, tokens: float) -> None:
        """Enter tokens that would have been billed without us. Those that we added are negative."""
        self._spared[cause][kind] += tokens

    def spare_all(self, cause: Cause, tokens: Tokens, sign: int = 1) -> None:
        """The same for tokens of every kind."""
        _add(self._spared[cause], tokens, sign)
        self._requests[cause] += 1

    def rebill(self, cause: Cause, tokens: float, *, was: int, would_be: int) -> None:
        """Enter tokens that would have been billed as another kind without us."""
        self.spare(cause, was, -tokens)
        self.spare(cause, would_be, tokens)

    def carry(self, shares: Sequence[Share], scale: float) -> float:
        """Enter the shares in a request's history as spared reads, and return their sum.

        They differ little from those of the request before. So a share is entered only when it goes, for all turns so
        far, and as it comes it is let off the turns that it has missed.
        """
        if scale != self._scale:
            self._make_whole()
            self._scale = scale
        if shares != self._shares:
            for going, coming in zip_longest(self._shares, shares):
                if going != coming:
                    self._carried += self._exchange(going, coming)
            self._shares = shares
        self._turn += 1
        return self._carried

    def expenses(self) -> dict[Expense, Tokens]:
        uncached, read, written, written_long, output = map(operator.sub, self.paid, self._missed)
        return {
            Expense.FIRST_PROMPT: [0, self._first_prompts, 0, 0, 0],
            Expense.HISTORY: [0, read - self._first_prompts, 0, 0, 0],
            Expense.NEW_INPUT: [uncached, 0, written, written_long, 0],
            Expense.OUTPUT: [0, 0, 0, 0, output],
            **self._set_apart,
        }

    def savings(self) -> Iterator[tuple[Cause, int, Tokens]]:
        """Each cause, the number of requests that it had a part in, and what it spared them."""
        self._make_whole()
        for cause, tokens in self._spared.items():
            yield cause, self._requests.get(cause, 1), tokens

    def _exchange(self, going: Share | None, coming: Share | None) -> float:
        """Enter a change in the shares that are carried, and return by how many tokens they grow."""
        if going and coming and going.tool == coming.tool and going.compressor == coming.compressor:
            growth = (coming.tokens - going.tokens) * (1 if going.tool in _UNSCALED else self._scale)
            self._spared[going.tool, going.compressor][READ] -= growth * self._turn
            return growth
        growth = 0.0
        for share, sign in ((going, -1), (coming, 1)):
            if share:
                tokens = sign * provider_tokens(share, self._scale)
                self._spared[share.tool, share.compressor][READ] -= tokens * self._turn
                self._requests[share.tool, share.compressor] -= sign * self._turn
                growth += tokens
        return growth

    def _make_whole(self) -> None:
        for share in self._shares:
            self._exchange(share, None)
        self._shares = ()
        self._carried = 0.0
        self._turn = 0


class Account:
    """The sums over some requests to one model, at one price. Its requests and their tokens leave refreshes out."""

    def __init__(self, price: Price | None) -> None:
        self.price = price
        self.requests = 0
        self.refreshes = 0
        self.largest_request = 0
        self.misses: Counter[Expense] = Counter()
        self.up_to = price.above if price and price.long_context else math.inf
        """The largest request that is in the lowest tier."""
        self._lowest = Counts(price or NO_PRICE)
        self._counts = {self._lowest.price: self._lowest}

    def at_size(self, tokens: float) -> Counts:
        """The counts of the tier that a request of this size falls in."""
        if tokens <= self.up_to:
            return self._lowest
        return self.at_price(self._lowest.price.at_size(tokens))

    def at_price(self, tier: Price) -> Counts:
        """The counts of any tier, even of another model's price."""
        if tier not in self._counts:
            self._counts[tier] = Counts(tier)
        return self._counts[tier]

    @property
    def input_tokens(self) -> int:
        return round(sum([sum(counts.paid) - counts.paid[OUTPUT] for counts in self._counts.values()]))

    @property
    def cached_tokens(self) -> int:
        return round(sum([counts.paid[READ] for counts in self._counts.values()]))

    @property
    def expenses(self) -> dict[Expense, float]:
        """The dollars that were paid for each expense."""
        sums: defaultdict[Expense, float] = defaultdict(float)
        for price, counts in self._counts.items():
            for expense, tokens in counts.expenses().items():
                sums[expense] += math.sumprod(tokens, price.rates)
        return sums

    @property
    def savings(self) -> dict[Cause, Saving]:
        sums: defaultdict[Cause, Saving] = defaultdict(Saving)
        for price, counts in self._counts.items():
            for cause, requests, tokens in counts.savings():
                saving = sums[cause]
                saving.requests += requests
                if cause != REFRESH_REQUESTS:
                    saving.tokens += sum(tokens) - tokens[OUTPUT]
                saving.dollars += math.sumprod(tokens, price.rates)
        return sums

    @property
    def paid_dollars(self) -> float:
        return sum(self.expenses.values())

    @property
    def saved_dollars(self) -> float:
        return sum(saving.dollars for saving in self.savings.values())

    @property
    def saved_tokens(self) -> float:
        return sum(saving.tokens for saving in self.savings.values())

    def weighed(self, weights: Price) -> tuple[float, float]:
        """The dollars that were paid and those that were saved, at a plan's weights."""
        paid = saved = 0.0
        for price, counts in self._counts.items():
            rates = price.weighed(weights).rates
            paid += sum([math.sumprod(tokens, rates) for tokens in counts.expenses().values()])
            saved += sum([math.sumprod(tokens, rates) for _, _, tokens in counts.savings()])
        return paid, saved


def _add(total: Tokens, tokens: Sequence[float], sign: int = 1) -> None:
    for kind, count in enumerate(tokens):
        total[kind] += sign * count
