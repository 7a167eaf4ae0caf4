"""Prometheus metrics, on loopback. They are read off the manifests, and their labels hold nothing from traffic."""

from prometheus_client import CollectorRegistry, Counter, Gauge, start_http_server

from headroom_core.store.resilient import ResilientStore
from headroom_core.usage.accounts import Account
from headroom_core.usage.manifest import Manifest


class Metrics:
    """The metrics, and the server that they are read from."""

    def __init__(self, port: int, store: ResilientStore) -> None:
        registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "headroom", registry=registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(name, meaning, namespace="headroom", registry=registry)

        self._requests = counter("requests", "Requests to a provider.", "client", "wire", "status")
        self._untouched = counter("untouched_requests", "Requests that could not be read or edited.", "reason")
        self._results = counter("results", "New results, by what was done or why not.", "action", "reason")
        self._gated = counter("token_gate_rejections", "Views that saved too few tokens.", "compressor")
        self._drift = counter("drift", "Changes to the start of a prompt.", "axis", "cause")
        self._usage = counter("provider_tokens", "The provider's own counts.", "tier")
        self._paid = counter("paid_dollars", "At list prices, by what they were spent on.", "expense")
        self._refreshes = counter("refreshes", "Requests of our own that kept a cache alive.")
        # These can fall, so they are no counters.
        self._net_tokens = gauge("net_input_tokens_saved", "Input spared, less what we added.")
        self._net_dollars = gauge("net_dollars_saved", "At list prices, for the models that have one.")
        gauge("store_up", "Whether the store answers.").set_function(lambda: not store.down)
        self._server, _ = start_http_server(port, "127.0.0.1", registry)

    def observe(self, manifest: Manifest, account: Account) -> None:
        """Count a request that has ended."""
        self._requests.labels(manifest.client, manifest.wire, manifest.status).inc()
        if manifest.untouched:
            self._untouched.labels(manifest.untouched).inc()
        for line in manifest.news:
            self._results.labels(line.action, line.reason).inc()
            if line.reason == "token gate":
                for compressor in line.compressors:
                    self._gated.labels(compressor).inc()
        for drift in manifest.drift:
            self._drift.labels(drift.axis, drift.cause).inc()
        for usage in manifest.usage:
            for tier in usage.__struct_fields__:
                self._usage.labels(tier).inc(max(getattr(usage, tier), 0))
        for expense, dollars in account.expenses.items():
            self._paid.labels(expense).inc(max(dollars, 0))
        self._refreshes.inc(account.refreshes)
        self._net_tokens.inc(account.saved_tokens)
        self._net_dollars.inc(account.saved_dollars)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
