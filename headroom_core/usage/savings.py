"""What a request cost, and what it would have cost without us. Both start from the provider's own usage figures.

Tokens that we spared are priced at the tier in which they would have been billed, and so are those that we added.
The provider's cache discount counts as ours only where we placed the markers.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from headroom_core.cache.model import missed_tokens
from headroom_core.usage.manifest import Manifest, Share
from headroom_core.usage.prices import Price
from headroom_core.wire.reply import Usage

MILLION = 1_000_000


class Cause(NamedTuple):
    tool: str
    compressor: str


MARKERS = Cause("(cache)", "cache markers")
REWRITE = Cause("(cache)", "cache rewritten")
EXTRA_TURNS = Cause("(extra turns)", "retrieval")


@dataclass
class Saving:
    tokens: Counter[Cause] = field(default_factory=Counter)
    """Input that the provider was spared; negative where we added it."""
    dollars: dict[Cause, float] = field(default_factory=dict)
    """Empty, like `paid`, for a model without a price."""
    paid: float = 0.0

    def add(self, cause: Cause, tokens: int, dollars: float) -> None:
        self.tokens[cause] += tokens
        self.dollars[cause] = self.dollars.get(cause, 0.0) + dollars


def saving_of(manifest: Manifest, price: Price | None) -> Saving:
    if not manifest.usage:
        return Saving()
    saving = _priced(manifest, price or Price(input=1, read=0, output=0))
    return saving if price else Saving(saving.tokens)


def input_cost(usage: Usage, price: Price) -> float:
    fresh = usage.uncached + usage.written * price.write + usage.written_long * price.write_long
    return (fresh * price.input + usage.read * price.read) / MILLION


def _priced(manifest: Manifest, price: Price) -> Saving:
    first, *later = manifest.usage
    saving = Saving(paid=sum(input_cost(usage, price) + _output_cost(usage, price) for usage in manifest.usage))

    for usage in manifest.usage if manifest.only_our_calls else manifest.usage[:-1]:
        saving.add(EXTRA_TURNS, 0, -_output_cost(usage, price))
    for usage in manifest.usage if manifest.extra_turn else later:
        saving.add(EXTRA_TURNS, -usage.input, -input_cost(usage, price))
    if manifest.extra_turn:
        return saving

    read, fresh = price.read / MILLION, _fresh_rate(first, price)
    hit = _hit_share(manifest)
    if manifest.marked:  # Without us nothing would have been cached.
        fresh, hit = price.input / MILLION, 0.0
        saving.add(MARKERS, 0, first.input * fresh - input_cost(first, price))
    elif any(drift.cause == "headroom" for drift in manifest.drift) or _deep_saving(manifest):
        # Without us the history would have been read, if the cache was still alive.
        hit = manifest.trim.alive if manifest.trim else 1.0
        rewritten = max(manifest.previous_input - _deep_saving(manifest) - first.read, 0)
        saving.add(REWRITE, 0, -rewritten * hit * (fresh - read))

    def count(share: Share, rate: float) -> None:
        saving.add(Cause(share.tool, share.compressor), share.tokens, share.tokens * rate)

    for share in manifest.carried:
        count(share, hit * read + (1 - hit) * fresh)
    for line in manifest.lines:
        if line.action not in ("whole", "deep"):
            count(line.share, fresh)
    return saving


def _output_cost(usage: Usage, price: Price) -> float:
    return usage.output * price.output / MILLION


def _fresh_rate(usage: Usage, price: Price) -> float:
    """Of a token that was not read from the cache, as this request paid it."""
    fresh = usage.input - usage.read
    return (input_cost(usage, price) - usage.read * price.read / MILLION) / fresh if fresh else price.read / MILLION


def _hit_share(manifest: Manifest) -> float:
    """How much of the history came from the cache."""
    read = manifest.usage[0].read
    if not read or not manifest.previous_input:
        return float(read > 0)
    return 1 - missed_tokens(manifest.previous_input, manifest.usage[0]) / manifest.previous_input


def _deep_saving(manifest: Manifest) -> int:
    return sum(line.share.tokens for line in manifest.lines if line.action == "deep")
