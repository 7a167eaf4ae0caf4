"""The refreshes that are waiting. The proxy, `estimate` and the tests all keep theirs here, each with its own clock."""

from typing import NamedTuple

from headroom_core.exchange import Exchange, Refresh

MAX_WAITING_BYTES = 256 << 20


class Waiting[T](NamedTuple):
    """A refresh, with whatever its keeper needs in order to send it."""

    refresh: Refresh
    context: T


class Schedule[T]:
    """At most one refresh for each agent: that of its latest request."""

    def __init__(self) -> None:
        self._waiting: dict[str, Waiting[T]] = {}
        self._bytes = 0

    @property
    def next_due(self) -> float | None:
        """When the first of them is due."""
        return min((each.refresh.due_at for each in self._waiting.values()), default=None)

    def on_sending(self, exchange: Exchange) -> None:
        """A client's request is going out, so its agent's pause is over."""
        self._remove(exchange.owner)

    def on_end(self, exchange: Exchange, context: T) -> None:
        """A client's request or a refresh has ended, and may have left a refresh to wait for."""
        refresh = exchange.refresh
        if not refresh:
            return
        other = self._waiting.get(refresh.owner)
        if other and other.refresh.manifest.at > refresh.manifest.at:
            return
        self._remove(refresh.owner)
        self._waiting[refresh.owner] = Waiting(refresh, context)
        self._bytes += len(refresh.sent)
        while self._bytes > MAX_WAITING_BYTES:
            self._remove(next(iter(self._waiting)))

    def take_due(self, now: float) -> Waiting[T] | None:
        """Take out the first refresh, if it is due by now."""
        first = min(self._waiting.values(), key=lambda each: each.refresh.due_at, default=None)
        if not first or first.refresh.due_at > now:
            return None
        self._remove(first.refresh.owner)
        return first

    def _remove(self, owner: str) -> None:
        if waiting := self._waiting.pop(owner, None):
            self._bytes -= len(waiting.refresh.sent)
