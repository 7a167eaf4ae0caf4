"""What shows the user each request: the log, mitmweb, the status line and metrics."""

from headroom_mitm.hooks.service import Service
from headroom_mitm.observers import log
from headroom_mitm.observers.figures import Figures
from headroom_mitm.observers.mitmweb import Web


def addons(service: Service) -> list[object]:
    """Subscribe the observers to the service, and return those that mitmproxy has to call too."""
    log.subscribe(service)
    return [Web(service), Figures(service)]
