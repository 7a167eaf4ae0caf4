"""A gateway reaches its providers as any program would: by `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`."""

import base64
import urllib.request
from urllib.parse import unquote

from mitmproxy import connection, http
from mitmproxy.net import server_spec

from headroom_mitm.options import BadOption


class CompanyProxy:
    """The addon that sends each request through the proxy for its scheme. It comes after the entrance."""

    name = "headroom-company-proxy"

    def __init__(self) -> None:
        self._by_scheme: dict[str, server_spec.ServerSpec] = {}
        self._logins: dict[tuple[str, int], str] = {}
        for scheme, url in urllib.request.getproxies_environment().items():
            if scheme in ("http", "https"):
                self._read(scheme, url)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        via = self._by_scheme.get(request.scheme)
        if via and not urllib.request.proxy_bypass(f"{request.host}:{request.port}"):
            flow.server_conn = connection.Server(address=(request.host, request.port), via=via)

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        if flow.server_conn.address in self._logins:
            flow.request.headers["proxy-authorization"] = self._logins[flow.server_conn.address]

    def _read(self, scheme: str, url: str) -> None:
        start, separator, rest = url.rpartition("://")
        login, _, address = rest.rpartition("@")
        try:
            via = server_spec.parse(start + separator + address, "http")
        except ValueError:
            raise BadOption(f"{scheme.upper()}_PROXY should be the URL of an HTTP proxy.") from None
        self._by_scheme[scheme] = via
        if login:
            self._logins[via[1]] = f"Basic {base64.b64encode(unquote(login).encode()).decode()}"
