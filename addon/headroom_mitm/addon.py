"""The addon: its parts, in the order in which mitmproxy calls them."""

import logging
from collections.abc import Callable, Sequence

from mitmproxy import addonmanager

from headroom_mitm.http_flows import HttpFlows
from headroom_mitm.listener import Listener
from headroom_mitm.reporting import report
from headroom_mitm.service import Observer, Service
from headroom_mitm.sockets import Sockets
from headroom_mitm.streams import Streams
from headroom_mitm.web import Web

logger = logging.getLogger(__name__)


def create(observers: Sequence[Observer] = ()) -> list[object]:
    service = Service()
    service.observers += [report, *observers]
    listener = Listener(service)
    traffic = [Streams(), HttpFlows(service, listener.covers), Sockets(service, listener.covers)]
    return [service, listener, *traffic, Web(service), _MetricsSwitch(service)]


class _MetricsSwitch:
    """Metrics are imported only when they are asked for."""

    name = "headroom-metrics"

    def __init__(self, service: Service) -> None:
        self._service = service
        self._close: Callable[[], None] = lambda: None

    def load(self, loader: addonmanager.Loader) -> None:
        if (engine := self._service.engine) and (port := self._service.values["metrics_port"]):
            from headroom_mitm.metrics import Metrics

            try:
                metrics = Metrics(port, engine.guard, self._service.files.prices)
            except OSError as error:
                # No error, which would stop start-up: several proxies may run with the same options.
                logger.warning("Metrics cannot be served on port %s: %s.", port, error.strerror)
                return
            self._service.observers.append(metrics.observe)
            self._close = metrics.close

    def done(self) -> None:
        self._close()
