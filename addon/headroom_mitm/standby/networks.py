"""The proxies that a client would have used without us."""

from __future__ import annotations

import base64
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

SYSTEM_PROXIES = {"darwin": "getproxies_macosx_sysconf", "win32": "getproxies_registry"}
"""The functions of `urllib.request` that read a system's own settings, whatever the variables say."""


class NoRoute(Exception):
    """A host cannot or may not be reached. The message says why, and holds no password."""


class Network(NamedTuple):
    """The proxies that a client would use, as URLs, and its NO_PROXY."""

    https: str = ""
    http: str = ""
    no_proxy: str = ""

    @classmethod
    def of(cls, variables: Mapping[str, str], for_https: Sequence[str]) -> Network:
        """`for_https` names the variables in which the client looks for its proxy, in its order."""

        def first(*names: str) -> str:
            return next(filter(None, map(variables.get, names)), "")

        return cls(
            first(*for_https),
            first("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"),
            first("no_proxy", "NO_PROXY"),
        )

    def or_systems(self) -> Network:
        """This, or else the proxies in the settings of macOS or Windows."""
        if self.https or sys.platform not in SYSTEM_PROXIES:
            return self
        import urllib.request  # It takes 30 ms, which a command spends only where it has to.

        found = getattr(urllib.request, SYSTEM_PROXIES[sys.platform])()
        return self._replace(https=found.get("https", ""), http=self.http or found.get("http", ""))

    def exempts(self, address: str) -> bool:
        """Whether NO_PROXY covers `HOST` or `HOST:PORT`. Its entries are separated by commas or spaces."""
        if not self.no_proxy:
            return False
        import urllib.request

        entries = ",".join(self.no_proxy.replace(",", " ").split())
        return bool(urllib.request.proxy_bypass_environment(address, {"no": entries}))  # type: ignore[attr-defined]


class Upstream(NamedTuple):
    """A proxy through which we go on."""

    scheme: str
    host: str
    port: int
    authorization: str
    """The value of `Proxy-Authorization`, if it wants one."""

    @classmethod
    def at(cls, url: str) -> Upstream:
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            port = parts.port or (443 if parts.scheme == "https" else 80)
        except ValueError:
            raise NoRoute("HTTPS_PROXY is set, but not to a URL.") from None
        if parts.scheme not in ("http", "https"):
            raise NoRoute(
                f"Headroom can go on through an HTTP proxy, but not through the {parts.scheme} one that is set."
            )
        authorization = ""
        if parts.username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            authorization = f"Basic {base64.b64encode(login.encode()).decode()}"
        return cls(parts.scheme, parts.hostname or "", port, authorization)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"
