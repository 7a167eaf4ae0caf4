"""Under a company proxy, a request that would not have gone through it without us still does not."""

from collections.abc import Mapping

from mitmproxy import connection, http

from headroom_mitm.standby.networks import Network


class Bypass:
    """The addon that sends exempt requests direct. It has to come after mitmproxy's `upstreamauth`."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        """`environment` holds the user's own proxy variables."""
        names = {name.lower() for name, value in environment.items() if value}
        self._proxies_plain_http = bool(names & {"http_proxy", "all_proxy"})
        self._no_proxy = environment.get("no_proxy") or environment.get("NO_PROXY", "")

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        if flow.server_conn.via and self._goes_direct(request):
            flow.server_conn = connection.Server(address=(request.host, request.port))
            request.headers.pop("proxy-authorization", None)
            if not request.is_http2:
                request.authority = ""  # Only a proxy is sent the whole URL.

    def _goes_direct(self, request: http.Request) -> bool:
        if request.scheme == "http" and not self._proxies_plain_http:
            return True
        return Network(no_proxy=self._no_proxy).exempts(f"{request.host}:{request.port}")
