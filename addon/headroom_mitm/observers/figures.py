"""Each request, priced once, for the status line and the metrics."""

import logging
from typing import TYPE_CHECKING

from mitmproxy import addonmanager, http

from headroom_core.engine import Engine
from headroom_core.exchange import Exchange
from headroom_core.usage import catalogue
from headroom_core.usage.savings import Accountant
from headroom_mitm.hooks.service import Service
from headroom_mitm.observers import status

if TYPE_CHECKING:
    from headroom_mitm.observers.metrics import Metrics

logger = logging.getLogger(__name__)


class Figures:
    """The addon that loads the prices, and gives each request's account to those who show it."""

    name = "headroom-figures"

    def __init__(self, service: Service) -> None:
        self._service = service
        self._status_files = status.StatusFiles()
        self._metrics: Metrics | None = None

    def load(self, loader: addonmanager.Loader) -> None:
        service = self._service
        if not service.engine:
            return
        catalogue.load()
        status.delete_old()
        self._accountant = Accountant(service.configuration.settings.prices)
        service.observers.append(self._observe)
        if port := service.configuration.values["metrics_port"]:
            self._serve_metrics(port, service.engine)

    def done(self) -> None:
        if self._metrics:
            self._metrics.close()

    def _serve_metrics(self, port: int, engine: Engine) -> None:
        from headroom_mitm.observers.metrics import Metrics  # Imports the Prometheus client.

        try:
            self._metrics = Metrics(port, engine.store)
        except OSError as error:
            # No error, which would stop start-up: several proxies may run with the same options.
            logger.warning("Metrics cannot be served on port %s: %s.", port, error.strerror)

    def _observe(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        account = self._accountant.account_of(exchange.manifest)
        self._status_files.observe(exchange, account)
        if self._metrics:
            self._metrics.observe(exchange.manifest, account)
