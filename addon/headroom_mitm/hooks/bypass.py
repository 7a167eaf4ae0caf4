"""Under a company proxy, a request that would not have gone through it without us still does not."""

from urllib import request as urllib

from mitmproxy import connection, http

from headroom_mitm.trust.variables import is_exempt


class Bypass:
    """It has to come after mitmproxy's `upstreamauth`."""

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        unproxied = request.scheme == "http" and not {"http", "all"} & urllib.getproxies().keys()
        if flow.server_conn.via and (unproxied or is_exempt(f"{request.host}:{request.port}")):
            flow.server_conn = connection.Server(address=(request.host, request.port))
            request.headers.pop("proxy-authorization", None)
            if not request.is_http2:
                request.authority = ""  # Only a proxy is sent the whole URL.
