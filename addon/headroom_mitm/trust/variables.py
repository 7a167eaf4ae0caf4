"""The environment variables that send a client through the proxy and make it trust our CA, and how they are undone."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from headroom_mitm import files
from headroom_mitm.clients import CLIENTS, USUAL_PROXY_VARIABLES, KnownClient
from headroom_mitm.hosts import Host
from headroom_mitm.options import BadOption
from headroom_mitm.standby.control import OWN_HOST as OWN_HOST
from headroom_mitm.standby.control import OWN_USER
from headroom_mitm.standby.networks import Network, NoRoute, Upstream

PYTHON_TRUST = "SSL_CERT_FILE"
CLIENT_TRUST = {
    variable: ", ".join(client.name for client in CLIENTS if client.ca_variable == variable)
    for variable in (client.ca_variable for client in CLIENTS)
} | {PYTHON_TRUST: "Python SDKs"}
"""The main trust variables, each with who reads it."""
# Git, npm and pip are left out: they talk to no provider, so they never meet our CA.
TRUST = (*CLIENT_TRUST, "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH")
ADDS_TO_ROOTS = "NODE_EXTRA_CA_CERTS"
"""The one trust variable that adds to a client's roots. The others replace them."""
ROOTS_FOLDER = "SSL_CERT_DIR"
NO_PROXY = ("NO_PROXY", "no_proxy")
NETWORK = (*USUAL_PROXY_VARIABLES, "http_proxy", "HTTP_PROXY", *NO_PROXY, *TRUST, ROOTS_FOLDER)
"""The variables that say how the user reaches a provider without us."""

REPLACED = "HEADROOM_REPLACED"
"""Holds what we set and what it replaced, so that a Headroom started under another finds the user's own values."""
SAVED = "HEADROOM_SHELL"
"""Holds the user's values of `SAVED_NAMES`, each followed by `|`, where a settings file has to replace them."""
SAVED_NAMES = (
    *("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", *NO_PROXY),
    *(PYTHON_TRUST, ROOTS_FOLDER, "BASH_ENV", "ZDOTDIR"),
)
LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SET_BY_US = {*NETWORK, *SAVED_NAMES, "CLAUDE_ENV_FILE", "CODEX_HEADROOM_PROXY"}
_OUR_FILE = re.compile(r"[/\\]headroom[/\\](bundles|proxy|proxies|runs)[/\\]")

# Node's own flag for this would stop the versions before 20.11 from starting.
_QUIET_NODE = """\
// Loaded by Headroom, to drop the one warning that its NODE_USE_ENV_PROXY causes.
const emit = process.emit;
process.emit = function (name, warning) {
  return name === "warning" && warning && warning.code === "UNDICI-EHPA" ? false : emit.apply(this, arguments);
};
"""

type Shell = Literal["bash", "fish", "powershell"]


def proxy_url(host: str, port: int, login: str = "") -> str:
    """The URL of a proxy that listens at this address. `login` is USER:PASSWORD."""
    if host in ("", "0.0.0.0", "::"):
        host = "127.0.0.1"
    if ":" in host:
        host = f"[{host}]"
    if login:
        return f"http://{quote(login, safe=':')}@{host}:{port}"
    return f"http://{host}:{port}"


def proxy_in(environment: Mapping[str, str]) -> str:
    """The URL of the proxy that these variables name for HTTPS, if any."""
    url = next(filter(None, map(environment.get, USUAL_PROXY_VARIABLES)), "")
    if url and "://" not in url:
        return f"http://{url}"
    return url


def is_background_proxy(url: str) -> bool:
    return url.startswith(f"http://{OWN_USER}")


def is_ours(value: str) -> bool:
    """Whether a value names a background proxy or a file of ours, on this machine or another."""
    return is_background_proxy(value) or _OUR_FILE.search(value) is not None


def about_network(environment: Mapping[str, str]) -> dict[str, str]:
    """The proxy and trust variables, in a form that does not depend on the current folder."""
    found = {name: environment[name] for name in NETWORK if environment.get(name)}
    return found | {name: str(Path(found[name]).absolute()) for name in TRUST if name in found}


def network(environment: Mapping[str, str], client: KnownClient | None) -> Network:
    """The proxies that a client, or any other program, would use with these variables."""
    found = Network.of(environment, client.proxy_variables if client else USUAL_PROXY_VARIABLES)
    return found if client and not client.uses_system_proxy else found.or_systems()


def check_proxy(environment: Mapping[str, str], client: KnownClient | None) -> None:
    """Raise `BadOption` if the client's proxy is none that we can go on through."""
    found = network(environment, client)
    try:
        if found.https and found.no_proxy != "*":
            Upstream.at(found.https)
    except NoRoute as error:
        raise BadOption(str(error)) from None


def exemptions(environment: Mapping[str, str]) -> dict[str, None]:
    """The entries of NO_PROXY, in both spellings."""
    return dict.fromkeys(entry for name in NO_PROXY for entry in environment.get(name, "").replace(",", " ").split())


def routes(proxy: str, hosts: Sequence[Host], environment: Mapping[str, str]) -> dict[str, str]:
    """The proxy variables that send these hosts through `proxy`, in both spellings."""
    must_reach_us = {"*", *(host.name for host in hosts)}
    if any(host.is_loopback for host in hosts):
        # A user's own local server can be served only if the client stops bypassing the proxy for loopback.
        must_reach_us.update(LOOPBACK)
    exempt = dict.fromkeys(entry for entry in (*exemptions(environment), *LOOPBACK) if entry not in must_reach_us)
    found = {"HTTPS_PROXY": proxy, "NO_PROXY": ",".join(exempt)}
    if any(host.plain or host.is_loopback for host in hosts):
        found["HTTP_PROXY"] = proxy
    return found | {name.lower(): value for name, value in found.items()}


def for_node(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that make a Node.js script read the proxy's, without a warning at each start."""
    script = files.private_folder() / "quiet-node.cjs"
    if not script.exists():
        files.write(script, _QUIET_NODE.encode())
    preload = f"--require {json.dumps(str(script), ensure_ascii=False)}"
    return {"NODE_USE_ENV_PROXY": "1", "NODE_OPTIONS": f"{environment.get('NODE_OPTIONS', '')} {preload}".strip()}


def undoable(ours: Mapping[str, str], environment: Mapping[str, str]) -> dict[str, str]:
    """Our variables, with the one from which `users_own` finds what they replaced."""
    replaced = {name: (value, environment.get(name)) for name, value in ours.items()}
    return {**ours, REPLACED: json.dumps(replaced, separators=(",", ":"))}


def users_own(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables as they would be without Headroom. What the user has changed since we set it stays."""
    own = dict(environment)
    for name, value in zip(SAVED_NAMES, own.pop(SAVED, "").split("|")[:-1], strict=False):
        own.pop(name, None)
        own |= {name: value} if value else {}
    with suppress(ValueError, TypeError, AttributeError):  # Something else has overwritten the variable.
        for name, (ours, before) in json.loads(own.pop(REPLACED, "{}")).items():
            if own.get(name) != ours:
                continue
            del own[name]
            if before is not None:
                own[name] = before
    return {name: value for name, value in own.items() if not (name in _SET_BY_US and is_ours(value))}


def show_the_users_own(environment: Mapping[str, str]) -> bool:
    """Whether `users_own` can find all of them, which it cannot where a client's settings have replaced some."""
    return REPLACED in environment or SAVED in environment or not is_background_proxy(proxy_in(environment))


def assignment(shell: Shell, name: str, value: str) -> str:
    """A line that sets a variable to exactly this text."""
    if shell == "fish":
        escaped = value.replace("\\", "\\\\").replace("'", "\\'")
        return f"set -gx {name} '{escaped}';"
    if shell == "powershell":
        for mark in "'‘’‚‛":
            value = value.replace(mark, mark * 2)
        return f"$env:{name} = '{value}'"
    escaped = value.replace("'", "'\\''")
    return f"export {name}='{escaped}'"
