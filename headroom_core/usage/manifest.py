"""The manifest: what was done to a request, or why not. Logs, mitmweb, statistics and metrics all read it.

It is stored, so it holds no content and nothing from a header.
"""

import secrets
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import msgspec

from headroom_core.store.base import Shelf, Store
from headroom_core.wire.reply import Usage

USER_TEXT = "(user)"
CACHE_STEP_TOKENS = 2048
"""Providers cache in steps of up to this size, so a smaller shortfall is no miss."""


class Line(msgspec.Struct, frozen=True, omit_defaults=True):
    """One slot."""

    tool: str
    action: Literal["shortened", "whole", "answered", "recalled", "deep"]
    reason: str = ""
    compressors: Sequence[str] = ()
    before: int = 0
    after: int = 0
    shape: str = ""
    """For an answer, that of the result that was asked back."""
    hash: str = ""
    """Of the original, if it can be retrieved."""

    @property
    def share(self) -> "Share":
        return Share(self.tool, "+".join(self.compressors), self.before - self.after)


class Share(msgspec.Struct, frozen=True, array_like=True):
    """Tokens that a request is spared; negative where we added them."""

    tool: str
    compressor: str
    tokens: int


class Drift(msgspec.Struct, frozen=True):
    axis: str
    cause: Literal["client", "headroom"]


class DeepVerdict(msgspec.Struct, frozen=True, omit_defaults=True):
    """The net-cost gate's inputs and result for the best batch of deep edits."""

    saved: int
    cached_after: int
    reads: int
    write_price: float
    read_price: float
    alive: float
    gain: float
    barred: str = ""
    """Why the edits were not made all the same."""


class Manifest(msgspec.Struct, omit_defaults=True):
    at: float
    client: str
    auth: str
    wire: str
    model: str = ""
    conversation: str = ""
    untouched: str = ""
    """Why the body could not be read or edited at all."""
    billed: bool = True
    side: bool = False
    """A chore such as a summary. Its new results are also in the conversation's next request."""
    enrolled: bool = False
    first: bool = False
    lines: list[Line] = []
    """The slots that go out for the first time."""
    hidden: Sequence[Line] = ()
    """The answers given in hidden rounds."""
    replayed: int = 0
    carried: Sequence[Share] = ()
    """What the edits in the history, and our tools' definitions, save or cost this request."""
    extra_turn: bool = False
    """The request only answers calls to our tools: without us there would have been none."""
    only_our_calls: bool = False
    """The same for the response."""
    marked: bool = False
    """We placed the cache markers."""
    betas_added: int = 0
    drift: Sequence[Drift] = ()
    deep: DeepVerdict | None = None
    status: int = 0
    usage: Sequence[Usage] = ()
    """One for each round."""
    previous_input: int = 0
    warnings: list[str] = []

    @property
    def succeeded(self) -> bool:
        return 200 <= self.status < 300

    @property
    def news(self) -> Sequence[Line]:
        """Its lines, unless another request is going to have them too."""
        return (*self.lines, *self.hidden) if self.succeeded and self.billed and not self.side else ()

    @property
    def edited(self) -> bool:
        return bool(self.replayed or self.hidden) or any(line.action != "whole" for line in self.lines)

    @property
    def has_earlier_edits(self) -> bool:
        """Replayed, or in a history that the server holds."""
        return bool(self.replayed) or any(share.tokens > 0 for share in self.carried)

    def summary(self) -> str:
        """One line, for the log and for the flow's comment."""
        if self.untouched:
            return f"untouched: {self.untouched}"
        parts = []
        for action in ("shortened", "deep", "answered", "recalled"):
            if lines := [line for line in (*self.lines, *self.hidden) if line.action == action]:
                before, after = sum(line.before for line in lines), sum(line.after for line in lines)
                parts.append(f"{len(lines)} {action}, {before:,} → {after:,} tokens")
        if reasons := Counter(line.reason for line in self.lines if line.action == "whole"):
            parts.append(", ".join(f"{count} whole ({reason})" for reason, count in reasons.items()))
        parts = parts or ["no new results"]
        if self.has_earlier_edits:
            earlier = f"{self.replayed} replayed" if self.replayed else "earlier edits on the server"
            parts.append(f"{earlier}, {-sum(share.tokens for share in self.carried):+,} tokens")
        if self.first:
            parts.append(f"first request, {'enrolled' if self.enrolled else 'lossless edits only'}")
        if self.betas_added:
            parts.append(f"{self.betas_added} sticky betas added")
        if self.deep and self.deep.barred:
            parts.append(f"deep edits would drop {self.deep.saved:,} tokens, but {self.deep.barred}")
        return "; ".join([*parts, *(f"drift in {drift.axis}, caused by {drift.cause}" for drift in self.drift)])

    def stored(self) -> dict[str, bytes]:
        return {f"{Shelf.USAGE}{self.at:017.6f}-{secrets.token_hex(4)}": msgspec.json.encode(self)}


def merged(shares: Iterable[Share]) -> list[Share]:
    totals: Counter[tuple[str, str]] = Counter()
    for share in shares:
        totals[share.tool, share.compressor] += share.tokens
    return [Share(*key, tokens) for key, tokens in totals.items() if tokens]


def manifests(store: Store, days: float | None = None) -> Iterator[Manifest]:
    """Oldest first."""
    since = time.time() - days * 86_400 if days else 0
    decoded = (msgspec.json.decode(value, type=Manifest) for _, value in store.scan(Shelf.USAGE))
    return (manifest for manifest in decoded if manifest.at >= since)
