"""The environment variables that send a client through the proxy and make it trust our CA."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from headroom_mitm.hosts import Host

CLIENT_TRUST = {
    "NODE_EXTRA_CA_CERTS": "Claude Code, Gemini CLI",
    "CODEX_CA_CERTIFICATE": "Codex",
    "SSL_CERT_FILE": "Python SDKs",
}
# Git, npm and pip are left out: they talk to no provider, so they never meet our CA.
TRUST = (*CLIENT_TRUST, "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH")
LOOPBACK = ("localhost", "127.0.0.1", "::1")

type Shell = Literal["bash", "fish", "powershell"]


def proxy_url(host: str, port: int) -> str:
    host = "127.0.0.1" if host in ("", "0.0.0.0", "::") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def for_client(proxy: str, bundle: Path, hosts: Iterable[Host], inherited: Mapping[str, str]) -> dict[str, str]:
    hosts = list(hosts)
    local = any(host.is_loopback for host in hosts)
    direct = [name.strip() for key in ("NO_PROXY", "no_proxy") for name in inherited.get(key, "").split(",")]
    # A user's own local server can be served only if the client stops bypassing the proxy for loopback.
    ours = {"*", *(host.name for host in hosts), *(LOOPBACK if local else ())}
    routes = {
        "HTTPS_PROXY": proxy,
        "NO_PROXY": ",".join(dict.fromkeys(name for name in (*direct, *LOOPBACK) if name and name not in ours)),
    }
    if any(host.plain or host.is_loopback for host in hosts):
        routes["HTTP_PROXY"] = proxy
    lower = {name.lower(): value for name, value in routes.items()}
    # Node.js reads the proxy variables only when told to.
    return routes | lower | {"NODE_USE_ENV_PROXY": "1"} | dict.fromkeys(TRUST, str(bundle))


def assignment(shell: Shell, name: str, value: str) -> str:
    """A line that sets a variable to exactly this text."""
    if shell == "fish":
        return "set -gx {} '{}';".format(name, value.replace("\\", "\\\\").replace("'", "\\'"))
    if shell == "powershell":
        return "$env:{} = '{}'".format(name, "".join(each * (1 + (each in "'‘’‚‛")) for each in value))
    return "export {}='{}'".format(name, value.replace("'", "'\\''"))
