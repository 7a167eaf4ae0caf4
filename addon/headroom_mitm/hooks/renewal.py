"""Certificates are renewed while the proxy runs. mitmproxy would go on serving a host's after it has expired."""

import logging
import time
from collections.abc import Callable

from mitmproxy import ctx, tls

from headroom_core.store.base import DAY

logger = logging.getLogger(__name__)

INTERVAL_S = 6 * DAY
"""A renewal holds up one handshake for some 45 ms. What expires soonest is mitmproxy's revocation list, in 7 days."""


class Renewal:
    """The addon that drops the certificates made so far, at a handshake every few days."""

    name = "headroom-renewal"

    def __init__(self, renew_authority: Callable[[], object] | None = None) -> None:
        """`renew_authority` rewrites the files of a CA that is ours, and not mitmproxy's own."""
        self._renew_authority = renew_authority
        self._renewed_at = time.time()

    def tls_clienthello(self, data: tls.ClientHelloData) -> None:
        # The wall clock, because certificates age while the machine sleeps.
        if abs(time.time() - self._renewed_at) < INTERVAL_S:
            return
        self._renewed_at = time.time()
        try:
            if self._renew_authority:
                self._renew_authority()
            ctx.master.addons.get("tlsconfig").configure({"confdir"})
        except OSError as error:
            logger.warning("Certificates cannot be renewed: %s.", error)
