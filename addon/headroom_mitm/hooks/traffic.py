"""The addons that carry requests to a provider through the engine."""

from headroom_mitm.hooks.http_flows import Covers, HttpFlows
from headroom_mitm.hooks.refreshes import Refreshes
from headroom_mitm.hooks.service import Service
from headroom_mitm.hooks.sockets import Sockets
from headroom_mitm.hooks.streams import Streams


def addons(service: Service, covers: Covers) -> list[object]:
    return [Streams(), HttpFlows(service, covers), Sockets(service, covers), Refreshes(service)]
