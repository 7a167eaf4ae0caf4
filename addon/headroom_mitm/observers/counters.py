"""The Prometheus metrics. They are read off the manifests, and their labels hold nothing from traffic."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge

from headroom_core.compress.codes import Whole
from headroom_core.usage.accounts import Account
from headroom_core.usage.manifest import Manifest


class Counters:
    """Every metric, with the label `user` first if they are `by_user`."""

    def __init__(self, by_user: bool, store_is_up: Callable[[], bool]) -> None:
        self.registry = CollectorRegistry()
        self._by_user = by_user
        self._requests = self._metric(Counter, "requests", "Requests to a provider.", "client", "wire", "status")
        self._untouched = self._metric(Counter, "untouched_requests", "Requests that could not be edited.", "reason")
        self._results = self._metric(Counter, "results", "New results: what was done, or why not.", "action", "reason")
        self._gated = self._metric(Counter, "token_gate_rejections", "Views that saved too few tokens.", "compressor")
        self._drift = self._metric(Counter, "drift", "Changes to what had been sent.", "axis", "cause")
        self._usage = self._metric(Counter, "provider_tokens", "The provider's own counts.", "tier")
        self._paid = self._metric(Counter, "paid_dollars", "At list prices, by what they were spent on.", "expense")
        self._refreshes = self._metric(Counter, "refreshes", "Requests of our own that kept a cache alive.")
        # These can fall, so they are no counters.
        self._net_tokens = self._metric(Gauge, "net_input_tokens_saved", "Input spared, less what we added.")
        self._net_dollars = self._metric(Gauge, "net_dollars_saved", "At list prices, for the models that have one.")
        Gauge("headroom_store_up", "Whether the store answers.", registry=self.registry).set_function(store_is_up)

    def observe(self, user: str, manifest: Manifest, account: Account) -> None:
        """Count a request that has ended."""

        def add(metric: Counter | Gauge, amount: float, *labels: object) -> None:
            if self._by_user:
                labels = (user, *labels)
            (metric.labels(*labels) if labels else metric).inc(amount)

        add(self._requests, 1, manifest.client, manifest.wire, manifest.status)
        if manifest.untouched:
            add(self._untouched, 1, manifest.untouched)
        for line in manifest.news:
            add(self._results, 1, line.action, line.reason)
            if line.reason == Whole.TOO_LITTLE_GAIN:
                for compressor in line.compressors:
                    add(self._gated, 1, compressor)
        for drift in manifest.drift:
            add(self._drift, 1, drift.axis, drift.cause)
        for usage in manifest.usage:
            for tier in usage.__struct_fields__:
                add(self._usage, max(getattr(usage, tier), 0), tier)
        for expense, dollars in account.expenses.items():
            add(self._paid, max(dollars, 0), expense)
        add(self._refreshes, account.refreshes)
        add(self._net_tokens, account.saved_tokens)
        add(self._net_dollars, account.saved_dollars)

    def _metric[M: Counter | Gauge](self, kind: type[M], name: str, meaning: str, *labels: str) -> M:
        if self._by_user:
            labels = ("user", *labels)
        return kind(name, meaning, labels, "headroom", registry=self.registry)
