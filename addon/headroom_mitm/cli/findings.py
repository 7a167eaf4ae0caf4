"""What in a shell's variables takes a client past the proxy. Both `run` and `doctor` report it."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from headroom_mitm import hosts
from headroom_mitm.hosts import Host
from headroom_mitm.trust import variables

BASE_URLS = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL")


class Finding(NamedTuple):
    subject: str
    state: str
    fix: str = ""


def detours(covered: Sequence[Host]) -> Iterator[Finding]:
    for name in filter(os.environ.get, BASE_URLS):
        if not (host := host_in(os.environ[name])):
            yield Finding(name, "is not a URL.", "Correct it or unset it.")
        elif not any(each.matches(host.name) for each in covered):
            yield Finding(name, f"{host.name} is not decrypted.", f'Add --set headroom_hosts="${name}".')
    direct = variables.routes("", covered, os.environ)["NO_PROXY"]
    if exempt := next((host.name for host in covered if variables.is_exempt(host.name, direct)), None):
        yield Finding("NO_PROXY", f"sends {exempt} past the proxy.", "Narrow that entry, in no_proxy too.")


def host_in(url: str) -> Host | None:
    try:
        return hosts.parse(url)
    except ValueError:
        return None
