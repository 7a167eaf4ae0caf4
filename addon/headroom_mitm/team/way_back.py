"""A client sends its token to any URL that a response gives it. So a provider's URLs are made the gateway's."""

import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urljoin

import msgspec
from mitmproxy import http

from headroom_core.wire.spans import Unreadable
from headroom_mitm.hooks import codings
from headroom_mitm.team.providers import Destination, target_of

ASKED = "headroom_asked"
"""The key, in a flow's metadata, of the gateway's URL as the client has it, and of the path that it asked for."""

_BATCHES = re.compile(r"([^?]*/messages/batches)(?:/[^/?]+(?:/cancel)?)?/?(?:\?.*)?")
"""The paths that answer with batches. A batch's results are not among them: those can be large, and stream."""
_RESULTS_URL = re.compile(rb'("results_url"\s*:\s*)"[^"]*/messages\\?/batches')


class WayBack:
    """The addon that rewrites `Location` and `results_url`. It comes after those that choose to stream a response."""

    name = "headroom-way-back"

    def __init__(self, providers: Mapping[str, Destination]) -> None:
        self._providers = providers

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        if ASKED not in flow.metadata:
            return
        gateway, path = flow.metadata[ASKED]
        if _BATCHES.fullmatch(path):
            flow.response.stream = False
        if location := flow.response.headers.get("location"):
            with suppress(ValueError):  # No client can follow it either.
                if target := target_of(urljoin(flow.request.url, location), self._providers):
                    flow.response.headers["location"] = gateway + target

    def response(self, flow: http.HTTPFlow) -> None:
        """Results are fetched from where their batch was, even if that provider is a gateway and names another host."""
        assert flow.response
        gateway, path = flow.metadata.get(ASKED, ("", ""))
        batches = _BATCHES.fullmatch(path)
        if not batches:
            return
        body = codings.decoded(flow.response)
        if not isinstance(body, Unreadable) and _RESULTS_URL.search(body):
            start = msgspec.json.encode(gateway + batches[1]).removesuffix(b'"')
            flow.response.content = _RESULTS_URL.sub(lambda found: found[1] + start, body)
