"""Serving the metrics, where the operator has asked for them."""

import logging
from collections import defaultdict
from contextlib import ExitStack

from mitmproxy import addonmanager, http

from headroom_core.exchange import Exchange
from headroom_core.usage.savings import Accountant
from headroom_mitm.hooks.service import Service, user_of

logger = logging.getLogger(__name__)


class Metrics:
    """The addon that prices and counts each request, and serves the counts."""

    name = "headroom-metrics"

    def __init__(self, service: Service) -> None:
        self._service = service
        self._accountants = defaultdict[str, Accountant](lambda: Accountant(service.configuration.settings.prices))
        self._running = ExitStack()

    def load(self, loader: addonmanager.Loader) -> None:
        values = self._service.configuration.values
        if self._service.engine and values["metrics_port"]:
            self._serve(values["metrics_host"], values["metrics_port"], values["metrics_by_user"])

    def done(self) -> None:
        self._running.close()

    def _serve(self, host: str, port: int, by_user: bool) -> None:
        from prometheus_client import start_http_server  # Most proxies are spared the import.

        from headroom_mitm.observers.counters import Counters

        self._counters = Counters(by_user, lambda: not self._service.is_in_outage)
        try:
            server, _ = start_http_server(port, host, self._counters.registry)
        except OSError as error:
            # No error, which would stop start-up: several proxies may run with the same options.
            logger.warning("Metrics cannot be served on port %s: %s.", port, error.strerror)
            return
        self._running.callback(server.server_close)
        self._running.callback(server.shutdown)
        self._service.observers.append(self._observe)

    def _observe(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        user = user_of(flow)
        self._counters.observe(user, exchange.manifest, self._accountants[user].account_of(exchange.manifest))
