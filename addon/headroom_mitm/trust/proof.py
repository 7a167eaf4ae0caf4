"""A real connection to a provider, by a client's own proxy variables and roots. It sends no key, and costs nothing."""

import html
import http.client
import re
import ssl
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from headroom_mitm import hosts
from headroom_mitm.clients import KnownClient
from headroom_mitm.hosts import Host
from headroom_mitm.standby.networks import NoRoute, Upstream
from headroom_mitm.trust import bundles, variables

TIMEOUT_S = 15
PROFILE = "proxy-headroom-profile"
"""The header that names the client's folder, so that our proxy goes on as it would for that client."""


class Fault(NamedTuple):
    """Why a client cannot get through."""

    text: str
    is_ours: bool
    """Headroom is in the way. Otherwise the client could not connect without it either, as when it is offline."""


def attempt(
    client: KnownClient, home: Path, url: str, actual: Mapping[str, str], own: Mapping[str, str]
) -> Fault | None:
    """Connect to a base URL with the client's `actual` variables. `own` are those that it would have without us."""
    host = hosts.parse(url)
    network = variables.network(actual, client)
    if not host or host.plain or network.exempts(host.name):
        return None  # Such a URL is reported as a way past the proxy.
    if not variables.is_background_proxy(network.https):
        return Fault(f"{client.name} goes past Headroom, because one of its settings names another proxy.", True)
    try:
        _get(host, network.https, [*bundles.roots({}), *_named_roots(client, actual)], {PROFILE: quote(bytes(home))})
    except ssl.SSLCertVerificationError:
        names = " or ".join(client.trust_variables)
        return Fault(f"{client.name} refuses the certificate for {host.name}: a setting replaces our {names}.", True)
    except (OSError, http.client.HTTPException, NoRoute) as error:
        text = f"{client.name} cannot reach {host.name} through Headroom: {str(error).rstrip('.')}."
        return Fault(text, _works_without_us(client, host, own))
    return None


def _works_without_us(client: KnownClient, host: Host, own: Mapping[str, str]) -> bool:
    network = variables.network(own, client)
    try:
        _get(host, "" if network.exempts(host.name) else network.https, bundles.roots(own), {})
    except (OSError, http.client.HTTPException, NoRoute):
        return False
    return True


def _named_roots(client: KnownClient, environment: Mapping[str, str]) -> list[str]:
    return [each for name in client.trust_variables for each in bundles.read(environment.get(name))]


def _get(host: Host, proxy: str, roots: list[str], for_proxy: Mapping[str, str]) -> None:
    context = ssl.create_default_context(cadata=bundles.as_pem(roots))
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # No client is.
    port = host.port or host.default_port
    connection = http.client.HTTPSConnection(host.name, port, context=context, timeout=TIMEOUT_S)
    if proxy:
        upstream = Upstream.at(proxy)
        connection = http.client.HTTPSConnection(upstream.host, upstream.port, context=context, timeout=TIMEOUT_S)
        connection.set_tunnel(
            host.name, port, {"Proxy-Authorization": upstream.authorization, "Proxy-Connection": "close", **for_proxy}
        )
    with closing(connection):
        connection.request("GET", "/")
        response = connection.getresponse()
        if response.status == 502 and response.getheader("server", "").startswith("mitmproxy"):
            reason = re.search("<p>(.*)</p>", response.read().decode("utf-8", "replace"), re.DOTALL)
            raise NoRoute(html.unescape(reason[1]) if reason else "it answers with status 502")
