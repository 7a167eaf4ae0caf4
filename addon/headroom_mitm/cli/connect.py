"""`run_through`, for `doctor --live`. mitmproxy is imported only when it is called."""

from collections.abc import Callable, Sequence

from headroom_core.usage.manifest import Manifest
from headroom_mitm.cli.common import Config


def run_through(
    config: Config, command: Sequence[str], observe: Callable[[Manifest], None], folder: str | None = None
) -> int:
    from headroom_mitm.launch import proxy

    return proxy.run_through(config, command, observe, folder)
