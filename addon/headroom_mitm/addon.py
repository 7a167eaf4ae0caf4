"""The addon: its parts, in the order in which mitmproxy calls them."""

from collections.abc import Sequence

from headroom_mitm import observers
from headroom_mitm.hooks import traffic
from headroom_mitm.hooks.configuration import Configuration
from headroom_mitm.hooks.listener import Listener
from headroom_mitm.hooks.service import Observer, Service


def create(more_observers: Sequence[Observer] = ()) -> list[object]:
    """The list that a mitmproxy script exports as `addons`."""
    configuration = Configuration()
    service = Service(configuration)
    listener = Listener(service)
    addons = [configuration, service, listener, *traffic.addons(service, listener.covers), *observers.addons(service)]
    service.observers += more_observers
    return addons
