"""The figures of a group of requests, as a row of a report has them."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import astuple

from headroom_core.usage.accounts import Expense

_DOLLARS = ("paid_dollars", "really_paid_dollars", "dollars_without_headroom", "net_dollars_saved")


class Row(msgspec.Struct):
    """The sums over some requests. What was paid, and the input, are what really happened, in an estimate too."""

    requests: int = 0
    unpriced_requests: int = 0
    """Their tokens are counted, and their dollars are not."""
    input_tokens: int = 0
    cached_tokens: int = 0
    net_tokens_saved: int = 0
    paid_dollars: float = 0.0
    """The provider's own usage figures, at list prices."""
    dollars_without_headroom: float = 0.0
    net_dollars_saved: float = 0.0
    context_tokens: int = 0
    """With Headroom. These two leave extra turns out, which cost money but take no more of the window."""
    context_tokens_saved: int = 0

    @classmethod
    def sum_of(cls, rows: "list[Row]") -> "Row":
        return cls(*map(sum, zip(*map(astuple, rows), strict=True)))

    @property
    def is_priced(self) -> bool:
        return self.unpriced_requests < self.requests or bool(self.paid_dollars or self.net_dollars_saved)

    @property
    def cost_saved_pct(self) -> float | None:
        """The share of the bill, as that is without Headroom."""
        return percent(self.net_dollars_saved, self.dollars_without_headroom)

    @property
    def context_saved_pct(self) -> float | None:
        if not self.context_tokens:
            return None
        return percent(self.context_tokens_saved, self.context_tokens + self.context_tokens_saved)

    @property
    def cache_hit_pct(self) -> float | None:
        return percent(self.cached_tokens, self.input_tokens)

    def plain(self) -> dict[str, Any]:
        """The row as JSON. Dollars that are not known are null."""
        names = (*self.__struct_fields__, "cost_saved_pct", "context_saved_pct", "cache_hit_pct")
        figures = {name: getattr(self, name) for name in names} | {"really_paid_dollars": self.paid_dollars}
        if not self.is_priced:
            figures |= dict.fromkeys(_DOLLARS)
        return figures


@dataclass
class SessionCosts:
    """When and where a session was, and what made it dear."""

    day: str
    project: str = ""
    models: Counter[str] = field(default_factory=Counter)
    """The input tokens that went to each."""
    largest_request: int = 0
    misses: Counter[Expense] = field(default_factory=Counter)
    """How many there were of each cause, expiries included."""
    miss_dollars: dict[Expense, float] = field(default_factory=dict)

    def plain(self) -> dict[str, Any]:
        """The session as JSON."""
        misses = {cause: {"count": count, "dollars": self.miss_dollars[cause]} for cause, count in self.misses.items()}
        return {
            "day": self.day,
            "project": self.project,
            "models": [model for model, _ in self.models.most_common()],
            "largest_request_tokens": self.largest_request,
            "misses": misses,
        }


def percent(part: float, whole: float) -> float | None:
    return round(100 * part / whole, 2) if whole > 0 else None
