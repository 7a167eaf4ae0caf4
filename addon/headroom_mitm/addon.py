"""The addon: its parts, in the order in which mitmproxy calls them."""

from collections.abc import Callable

from headroom_mitm import observers
from headroom_mitm.hooks import traffic
from headroom_mitm.hooks.configuration import Configuration
from headroom_mitm.hooks.listener import Listener
from headroom_mitm.hooks.proxy_users import ProxyUsers
from headroom_mitm.hooks.redaction import Redaction
from headroom_mitm.hooks.renewal import Renewal
from headroom_mitm.hooks.service import Service
from headroom_mitm.observers.metrics import Metrics


def create(
    configuration: Configuration | None = None,
    renew_authority: Callable[[], object] | None = None,
    advice: str = "",
) -> list[object]:
    """The list that a mitmproxy script exports as `addons`. The arguments are for the `headroom` command."""
    configuration = configuration or Configuration()
    service = Service(configuration)
    listener = Listener(service, advice)
    return [
        Redaction(),
        configuration,
        service,
        listener,
        Renewal(renew_authority),
        ProxyUsers(service, listener.covers),
        *traffic.addons(service, listener.covers),
        *observers.addons(service),
        Metrics(service),
    ]
