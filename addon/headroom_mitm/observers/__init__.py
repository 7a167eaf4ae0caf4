"""What shows the user each request: the log, mitmweb and metrics."""

import logging
from collections.abc import Callable

from mitmproxy import addonmanager

from headroom_mitm.hooks.service import Service
from headroom_mitm.observers.log import comment, report
from headroom_mitm.observers.mitmweb import Web

logger = logging.getLogger(__name__)


def addons(service: Service) -> list[object]:
    """Subscribe the observers to the service, and return those that mitmproxy has to call too."""
    service.sending_observers.append(comment)
    service.observers.append(report)
    return [Web(service), MetricsSwitch(service)]


class MetricsSwitch:
    """Metrics are imported only when they are asked for."""

    name = "headroom-metrics"

    def __init__(self, service: Service) -> None:
        self._service = service
        self._close: Callable[[], None] = lambda: None

    def load(self, loader: addonmanager.Loader) -> None:
        if (engine := self._service.engine) and (port := self._service.configuration.values["metrics_port"]):
            from headroom_mitm.observers.metrics import Metrics

            try:
                metrics = Metrics(port, engine.store, self._service.configuration.settings.prices)
            except OSError as error:
                # No error, which would stop start-up: several proxies may run with the same options.
                logger.warning("Metrics cannot be served on port %s: %s.", port, error.strerror)
                return
            self._service.observers.append(metrics.observe)
            self._close = metrics.close

    def done(self) -> None:
        self._close()
