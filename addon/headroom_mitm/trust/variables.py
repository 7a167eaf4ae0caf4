"""The environment variables that send a client through the proxy and make it trust our CA."""

import urllib.request
from collections.abc import Mapping, Sequence
from typing import Literal
from urllib.parse import quote, unquote, urlsplit

from headroom_mitm.hosts import Host
from headroom_mitm.options import BadOption

CLIENT_TRUST = {
    "NODE_EXTRA_CA_CERTS": "Claude Code, Gemini CLI",
    "CODEX_CA_CERTIFICATE": "Codex",
    "SSL_CERT_FILE": "Python SDKs",
}
# Git, npm and pip are left out: they talk to no provider, so they never meet our CA.
TRUST = (*CLIENT_TRUST, "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH")
ADDS_TO_ROOTS = "NODE_EXTRA_CA_CERTS"
"""The others replace them."""
# With these, a Headroom that is started under another goes on through the user's proxy, and not through the other.
OURS, OUTER = "HEADROOM_PROXY", "HEADROOM_OUTER_PROXY"
OWN_HOST = "headroom.invalid"
"""A plain request for it is answered by the proxy itself, with its CA's certificate."""
LOOPBACK = ("localhost", "127.0.0.1", "::1")

type Shell = Literal["bash", "fish", "powershell"]


def proxy_url(host: str, port: int, login: str = "") -> str:
    """`login` is USER:PASSWORD."""
    host = "127.0.0.1" if host in ("", "0.0.0.0", "::") else host
    start = f"http://{quote(login, safe=':')}@" if login else "http://"
    return f"{start}[{host}]:{port}" if ":" in host else f"{start}{host}:{port}"


def proxy_in(inherited: Mapping[str, str]) -> str:
    url = next(filter(None, map(inherited.get, ("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"))), "")
    return url if not url or "://" in url else f"http://{url}"


def is_exempt(host: str, no_proxy: str | None = None) -> bool:
    """By default, by this process's NO_PROXY."""
    proxies = None if no_proxy is None else {"no": no_proxy}
    return bool(urllib.request.proxy_bypass_environment(host, proxies))  # type: ignore[attr-defined]


def routes(proxy: str, hosts: Sequence[Host], inherited: Mapping[str, str]) -> dict[str, str]:
    direct = [name.strip() for key in ("NO_PROXY", "no_proxy") for name in inherited.get(key, "").split(",")]
    # A user's own local server can be served only if the client stops bypassing the proxy for loopback.
    ours = {"*", *(host.name for host in hosts), *(LOOPBACK if any(host.is_loopback for host in hosts) else ())}
    found = {
        "HTTPS_PROXY": proxy,
        "NO_PROXY": ",".join(dict.fromkeys(name for name in (*direct, *LOOPBACK) if name and name not in ours)),
    }
    if any(host.plain or host.is_loopback for host in hosts):
        found["HTTP_PROXY"] = proxy
    found |= {name.lower(): value for name, value in found.items()}
    # Node.js reads the proxy variables only when told to.
    return found | {"NODE_USE_ENV_PROXY": "1", OURS: proxy, OUTER: _outer(inherited)}


def chained(inherited: Mapping[str, str], own_port: int) -> dict[str, str]:
    """mitmproxy's options for going on through the proxy that the user already has."""
    try:
        url = urlsplit(_outer(inherited))
        if not url.hostname or (Host(url.hostname).is_loopback and url.port == own_port):
            return {}
    except ValueError:
        raise BadOption("HTTPS_PROXY is set, but not to a URL.") from None
    if url.scheme not in ("http", "https"):
        raise BadOption(f"Headroom can go on through an HTTP proxy, but not through the {url.scheme} one that is set.")
    login = {"upstream_auth": f"{unquote(url.username)}:{unquote(url.password or '')}"} if url.username else {}
    # Lazily, because a request may turn out to be exempt from that proxy.
    return {"mode": f"upstream:{url.scheme}://{url.netloc.rpartition('@')[2]}", "connection_strategy": "lazy"} | login


def _outer(inherited: Mapping[str, str]) -> str:
    if proxy_in(inherited) == inherited.get(OURS):
        return inherited.get(OUTER, "")
    return "" if "*" in (inherited.get("no_proxy"), inherited.get("NO_PROXY")) else proxy_in(inherited)


def assignment(shell: Shell, name: str, value: str) -> str:
    """A line that sets a variable to exactly this text."""
    if shell == "fish":
        return "set -gx {} '{}';".format(name, value.replace("\\", "\\\\").replace("'", "\\'"))
    if shell == "powershell":
        return "$env:{} = '{}'".format(name, "".join(each * (1 + (each in "'‘’‚‛")) for each in value))
    return "export {}='{}'".format(name, value.replace("'", "'\\''"))
