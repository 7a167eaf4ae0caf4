"""The hosts that are decrypted. Every other host is tunnelled untouched."""

import ipaddress
import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

# Regions are spelled out because a CA can be constrained only by suffix, and these clouds put the region inside the
# name: a pattern would let our CA vouch for all of googleapis.com and amazonaws.com.
_GOOGLE_REGIONS = """
    us-central1 us-east1 us-east4 us-east5 us-south1 us-west1 us-west4 northamerica-northeast1 southamerica-east1
    europe-central2 europe-north1 europe-southwest1 europe-west1 europe-west2 europe-west3 europe-west4 europe-west6
    europe-west8 europe-west9 asia-east1 asia-east2 asia-northeast1 asia-northeast3 asia-south1 asia-southeast1
    australia-southeast1 me-central1 me-west1
"""
_AWS_REGIONS = """
    us-east-1 us-east-2 us-west-1 us-west-2 ca-central-1 sa-east-1 eu-central-1 eu-central-2 eu-north-1 eu-south-1
    eu-south-2 eu-west-1 eu-west-2 eu-west-3 ap-northeast-1 ap-northeast-2 ap-northeast-3 ap-south-1 ap-southeast-1
    ap-southeast-2
"""
_AWS_SERVICES = ("bedrock-runtime.{}.amazonaws.com", "bedrock-mantle.{}.api.aws", "aws-external-anthropic.{}.api.aws")
_SERVICES = """
    api.anthropic.com api.openai.com *.api.openai.com chatgpt.com us.chatgpt.com gov.chatgpt.com
    generativelanguage.googleapis.com cloudcode-pa.googleapis.com claude.googleapis.com
    aiplatform.googleapis.com aiplatform.us.rep.googleapis.com aiplatform.eu.rep.googleapis.com
    *.openai.azure.com *.services.ai.azure.com *.githubcopilot.com openrouter.ai
    api.cerebras.ai api.deepinfra.com api.deepseek.com api.fireworks.ai api.groq.com api.mistral.ai api.moonshot.ai
    api.together.xyz api.x.ai api.z.ai
"""
_NEEDS_CLIENTS_CERTIFICATE = r"mtls[\w.-]*\.api\.openai\.com"
"""These cannot be decrypted, because we do not have the key with which the client proves who it is."""
_NAME = re.compile(r"(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*")


class Host(NamedTuple):
    """A host name or address, on one port or on any."""

    name: str
    """A leading `*.` stands for any subdomain."""
    port: int | None = None
    plain: bool = False
    """It is reached without TLS."""

    @property
    def address(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        try:
            return ipaddress.ip_address(self.name)
        except ValueError:
            return None

    @property
    def is_loopback(self) -> bool:
        address = getattr(self.address, "ipv4_mapped", None) or self.address
        if address:
            return address.is_loopback
        return self.name == "localhost"

    @property
    def default_port(self) -> int:
        return 80 if self.plain else 443

    @property
    def origin(self) -> str:
        """The host as the start of a URL."""
        scheme = "http" if self.plain else "https"
        name = f"[{self.name}]" if ":" in self.name else self.name
        if self.port:
            return f"{scheme}://{name}:{self.port}"
        return f"{scheme}://{name}"

    def matches(self, name: str) -> bool:
        if re.fullmatch(_NEEDS_CLIENTS_CERTIFICATE, name):
            return False
        if self.name.startswith("*"):
            return name.endswith(self.name[1:])
        return name == self.name


PROVIDERS = tuple(
    Host(name)
    for name in (
        *_SERVICES.split(),
        *(f"{region}-aiplatform.googleapis.com" for region in _GOOGLE_REGIONS.split()),
        *(service.format(region) for service in _AWS_SERVICES for region in _AWS_REGIONS.split()),
    )
)


def parse(entry: str) -> Host | None:
    """The host in `HOST`, `HOST:PORT`, `*.DOMAIN` or a URL. None if the entry is none of these."""
    url = entry.strip()
    if "://" not in url:
        url = f"//{url}"
    try:
        parts = urlsplit(url)
        host = Host(parts.hostname or "", parts.port, parts.scheme == "http")
    except ValueError:
        return None
    if host.address or _NAME.fullmatch(host.name):
        return host
    return None


def loopback_port(url: str) -> int | None:
    """The port in a URL, if its host is this machine."""
    host = parse(url)
    return host.port if host and host.is_loopback else None


def decrypted(entries: Iterable[str]) -> list[Host]:
    """The providers' hosts, and those that the entries of `headroom_hosts` add."""
    return [*PROVIDERS, *filter(None, map(parse, entries))]


def pattern(hosts: Iterable[Host]) -> str:
    """A regex for `host:port`. It is anchored, which mitmproxy does not do for us."""
    names = (re.escape(host.name).replace(r"\*", r"[\w.-]+") + ":" + str(host.port or r"\d+") for host in hosts)
    return f"^(?!{_NEEDS_CLIENTS_CERTIFICATE}:)(?:{'|'.join(names)})$"
