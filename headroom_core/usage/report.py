"""Manifests, added up. The terminal, JSON and HTML forms of the statistics all show one `Report`."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from headroom_core.usage.manifest import Manifest
from headroom_core.usage.prices import Price, price_of
from headroom_core.usage.savings import EXTRA_TURNS, saving_of

BY_REQUEST = ("day", "client", "model", "conversation")
BY_CAUSE = ("tool", "compressor")


@dataclass
class Row:
    requests: int = 0
    unpriced_requests: int = 0
    """Their tokens are counted, and their dollars are not."""
    input_tokens: int = 0
    cached_tokens: int = 0
    net_tokens_saved: int = 0
    paid_dollars: float = 0.0
    net_dollars_saved: float = 0.0
    context_tokens: int = 0
    """These two leave extra turns out, which cost money but take no more of the window."""
    context_tokens_saved: int = 0

    @property
    def is_priced(self) -> bool:
        return self.unpriced_requests < self.requests

    @property
    def cost_saved_pct(self) -> float | None:
        return _percent(self.net_dollars_saved, self.paid_dollars + self.net_dollars_saved, self.paid_dollars)

    @property
    def context_saved_pct(self) -> float | None:
        return _percent(self.context_tokens_saved, self.context_tokens + self.context_tokens_saved, self.context_tokens)

    @property
    def cache_hit_pct(self) -> float | None:
        return _percent(self.cached_tokens, self.input_tokens, self.input_tokens)

    def add(self, other: "Row") -> None:
        self.requests += other.requests
        self.unpriced_requests += other.unpriced_requests
        self.input_tokens += other.input_tokens
        self.cached_tokens += other.cached_tokens
        self.net_tokens_saved += other.net_tokens_saved
        self.paid_dollars += other.paid_dollars
        self.net_dollars_saved += other.net_dollars_saved
        self.context_tokens += other.context_tokens
        self.context_tokens_saved += other.context_tokens_saved

    def plain(self) -> dict[str, Any]:
        shares = {name: getattr(self, name) for name in ("cost_saved_pct", "context_saved_pct", "cache_hit_pct")}
        return vars(self) | shares | ({} if self.is_priced else {"paid_dollars": None, "net_dollars_saved": None})


class Report:
    def __init__(self, prices: Mapping[str, Price], *, estimated: bool = False) -> None:
        """`estimated` says that the usage figures come from requests that did not go through Headroom."""
        self._prices, self.estimated = prices, estimated
        self.total, self.keys, self.logins = Row(), Row(), Row()
        self.by: dict[str, dict[str, Row]] = {name: defaultdict(Row) for name in BY_REQUEST + BY_CAUSE}
        self.drift: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self.retrievals = 0

    def add(self, manifest: Manifest) -> None:
        if manifest.untouched:
            self.skipped[f"whole request: {manifest.untouched}"] += 1
        if not (manifest.succeeded and manifest.billed):
            return
        self.drift.update(f"{drift.axis}, caused by {drift.cause}" for drift in manifest.drift)
        self.skipped.update(line.reason for line in manifest.news if line.action == "whole")
        self.retrievals += sum("retrieval" in line.compressors for line in manifest.news)
        if manifest.usage:
            self._add_usage(manifest)
        elif not manifest.untouched:
            self.skipped["whole request: no usage in the response, so not counted"] += 1

    def plain(self) -> dict[str, Any]:
        totals = {"total": self.total, "api_keys": self.keys, "logins": self.logins}
        return {
            "estimated": self.estimated,
            **{name: row.plain() for name, row in totals.items()},
            "retrievals": self.retrievals,
            "by": {name: {key: row.plain() for key, row in self.rows(name)} for name in self.by},
            "drift": dict(self.drift.most_common()),
            "skipped": dict(self.skipped.most_common()),
        }

    def rows(self, dimension: str) -> list[tuple[str, Row]]:
        """The newest day, or else the largest saving, first."""
        rows = self.by[dimension].items()
        if dimension == "day":
            return sorted(rows, reverse=True)
        return sorted(rows, key=lambda pair: (-pair[1].net_dollars_saved, -pair[1].net_tokens_saved, pair[0]))

    def _add_usage(self, manifest: Manifest) -> None:
        price = price_of(self._prices, manifest.model)
        saving, unpriced = saving_of(manifest, price), int(price is None)
        sent, read = sum(usage.input for usage in manifest.usage), sum(usage.read for usage in manifest.usage)
        row = Row(1, unpriced, sent, read, saving.tokens.total(), saving.paid, sum(saving.dollars.values()))
        extra = saving.tokens[EXTRA_TURNS]
        row.context_tokens, row.context_tokens_saved = sent + extra, row.net_tokens_saved - extra
        if self.estimated:
            if row.net_tokens_saved >= sent:  # The client sent less than its transcript holds.
                self.skipped["whole request: usage does not match the transcript, so not counted"] += 1
                return
            row.input_tokens = sent - row.net_tokens_saved
            row.context_tokens -= row.context_tokens_saved
            row.cached_tokens = read * row.input_tokens // sent
            row.paid_dollars -= row.net_dollars_saved
        day = time.strftime("%Y-%m-%d", time.localtime(manifest.at))
        keys = (day, manifest.client, manifest.model, manifest.conversation)
        groups = [self.by[name][key] for name, key in zip(BY_REQUEST, keys, strict=True)]
        for group in (self.total, self.keys if manifest.auth == "payg" else self.logins, *groups):
            group.add(row)
        for position, name in enumerate(BY_CAUSE):
            for key in {cause[position] for cause in saving.tokens}:
                self.by[name][key].requests += 1
                self.by[name][key].unpriced_requests += unpriced
            for cause, tokens in saving.tokens.items():
                self.by[name][cause[position]].net_tokens_saved += tokens
                self.by[name][cause[position]].net_dollars_saved += saving.dollars.get(cause, 0.0)


def _percent(part: float, whole: float, known: float) -> float | None:
    return round(100 * part / whole, 2) if known and whole > 0 else None
