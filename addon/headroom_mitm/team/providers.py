"""Where a gateway sends requests: `/NAME/PATH` goes to that path under the provider of that name, and nowhere else."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from headroom_mitm import hosts
from headroom_mitm.options import BadOption

DEFAULTS = ("anthropic=https://api.anthropic.com", "openai=https://api.openai.com")
_PORTS = {"http": 80, "https": 443}
_ENTRY = re.compile(r"([a-z0-9][a-z0-9_-]*)=(https?://[^\s@?#*]+)")
_CLIMBS = re.compile(r"(?:^|[/\\])\.\.(?:$|[/\\;])")


class Destination(NamedTuple):
    """A provider's base URL, or that of one request to it."""

    scheme: str
    host: str
    port: int
    path: str


def parse(entries: Sequence[str]) -> dict[str, Destination]:
    """The providers that entries of the form `NAME=URL` name."""
    providers = {}
    for entry in entries:
        found = _ENTRY.fullmatch(entry.strip())
        host = found and hosts.parse(found[2])
        if not (found and host):
            raise BadOption("Each --provider should look like anthropic=https://api.anthropic.com, with no login.")
        if found[1] in providers:
            raise BadOption(f"There are two providers called {found[1]}.")
        url = urlsplit(found[2])
        providers[found[1]] = Destination(url.scheme, host.name, host.port or host.default_port, url.path.rstrip("/"))
    return providers


def destination_of(target: str, providers: Mapping[str, Destination]) -> Destination | None:
    """Where a request for this path and query goes. None if it names no provider, or climbs out of its base URL."""
    name, _, rest = target.removeprefix("/").partition("/")
    provider = providers.get(name)
    if not provider or _CLIMBS.search(unquote(rest.partition("?")[0])):
        return None
    return provider._replace(path=f"{provider.path}/{rest}")


def target_of(url: str, providers: Mapping[str, Destination]) -> str | None:
    """The path and query that lead to a URL, if it is under a provider's base. A malformed one raises `ValueError`."""
    parts = urlsplit(url)
    origin = parts.scheme, parts.hostname, parts.port or _PORTS.get(parts.scheme)
    for name, base in providers.items():
        if origin == (base.scheme, base.host, base.port) and f"{parts.path}/".startswith(f"{base.path}/"):
            return parts._replace(scheme="", netloc="", path=f"/{name}{parts.path.removeprefix(base.path)}").geturl()
    return None
