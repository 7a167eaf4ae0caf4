"""About what each tool's results cost: to send once, and then to reread for as long as the history holds them.

Their size is by how much the prompt grew, the last response aside, so it is in the provider's own tokens.
"""

from collections import defaultdict

from headroom_core.usage.accounts import READ, fresh_kind
from headroom_core.usage.manifest import Manifest
from headroom_core.usage.prices import Price


class HeldResults:
    """The results in one conversation's history. It adds what they cost to `dollars`, by tool."""

    def __init__(self, dollars: defaultdict[str, float]) -> None:
        self._dollars = dollars
        self._tokens: defaultdict[str, float] = defaultdict(float)
        self._size = 0
        self._owed = 0.0
        """What a token has cost to reread since the last `settle`. A later one is let off the part before it."""

    def add(self, manifest: Manifest, size: int, price: Price, last_output: int, missed: int) -> None:
        """Take in a request of this size, which `missed` so many tokens of its history."""
        usage = manifest.usage[0]
        if size < self._size:
            self._drop(self._size - size)
        self._size = size
        rates = price.rates
        fresh_rate = rates[fresh_kind(usage)]
        self._owed += rates[READ]
        if missed:
            self._owed += (fresh_rate - rates[READ]) * missed / (missed + usage.read)
        growth = size - manifest.previous_input - last_output
        if growth <= 0 or not last_output or manifest.trim:
            return
        total = 0
        for line in manifest.lines:
            total += line.size or 1
        for line in manifest.lines:
            tokens = growth * (line.size or 1) / total
            self._tokens[line.tool] += tokens
            self._dollars[line.tool] += tokens * (fresh_rate - self._owed)

    def settle(self) -> None:
        """Add the rereading so far to the dollars, which are right only after this."""
        for tool, tokens in self._tokens.items():
            self._dollars[tool] += tokens * self._owed
        self._owed = 0.0

    def _drop(self, dropped: int) -> None:
        """Forget so many tokens, as a trim, a compaction or a rewind has taken them."""
        self.settle()
        held = sum(self._tokens.values())
        kept = 1 - dropped / held if dropped < held else 0.0
        for tool in self._tokens:
            self._tokens[tool] *= kept
