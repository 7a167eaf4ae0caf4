"""Promise 5 at the socket: loopback only unless there is a password, and only provider hosts decrypted."""

import asyncio
import io
import logging
import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from mitmproxy import addonmanager, connection, ctx, exceptions, http, tls
from mitmproxy.proxy.mode_specs import ProxyMode, ReverseMode
from mitmproxy.utils import asyncio_utils

from headroom_core.read.request import MAX_BODY_BYTES
from headroom_mitm import hosts
from headroom_mitm.hooks.service import Service
from headroom_mitm.hosts import Host
from headroom_mitm.trust import bundles, variables
from headroom_mitm.trust.authority import CERTIFICATE_FILE

logger = logging.getLogger(__name__)

# Where the user has not chosen otherwise.
DEFAULTS = {
    "listen_host": "127.0.0.1",
    "flow_detail": 0,  # mitmdump would print each URL, and Gemini's may hold a key.
    "tcp_timeout": 3600,  # A model may think in silence for more than mitmproxy's ten minutes.
    "stream_large_bodies": str(MAX_BODY_BYTES),
}
NEEDS_PASSWORD = "Listening beyond loopback needs proxy authentication: add --set proxyauth=USER:PASSWORD."
MOST_REFUSALS_LOGGED = 100


class Listener:
    """The addon that decides who may connect and which hosts are decrypted, and says how to connect."""

    name = "headroom-listener"

    def __init__(self, service: Service, advice: str = "") -> None:
        """`advice` tells the user how to connect a client. By default the variables for that are logged."""
        self._service = service
        self._decrypted = re.compile("(?!)")
        self._refused_hosts: set[str] = set()
        self._started = False
        self._advice = advice

    def covers(self, flow: http.HTTPFlow) -> bool:
        """Whether a flow goes to a provider. mitmproxy also shows us plain HTTP, and the user's `allow_hosts`."""
        request = flow.request
        return self._is_decrypted(request.host, request.port) or self._is_decrypted(request.pretty_host, request.port)

    def load(self, loader: addonmanager.Loader) -> None:
        unset = {name for name in DEFAULTS if name in ctx.options and not ctx.options.has_changed(name)}
        ctx.options.update(**{name: DEFAULTS[name] for name in unset})
        if isinstance(sys.stdout, io.TextIOWrapper):  # A log that goes to a file would otherwise lag by kilobytes.
            sys.stdout.reconfigure(line_buffering=True)

    def configure(self, updated: set[str]) -> None:
        if not self._service.engine:
            return
        modes = [ProxyMode.parse(spec) for spec in ctx.options.mode]
        exposed = any(not Host(mode.listen_host(ctx.options.listen_host)).is_loopback for mode in modes)
        if exposed and not has_password() and updated & {"mode", "listen_host", "proxyauth"}:
            if self._started:
                raise exceptions.OptionsError(NEEDS_PASSWORD)
            logger.error(NEEDS_PASSWORD)
        targets = [Host(*mode.address) for mode in modes if isinstance(mode, ReverseMode)]
        ours = hosts.pattern(hosts.decrypted(self._service.configuration.values["hosts"]) + targets)
        theirs = [each for each in ctx.options.allow_hosts if each != self._decrypted.pattern]
        self._decrypted = re.compile(ours, re.IGNORECASE)
        if ours not in ctx.options.allow_hosts:
            ctx.options.allow_hosts = [*theirs, ours]

    def running(self) -> None:
        self._started = True
        asyncio_utils.create_task(self._announce(), name="headroom", keep_ref=True)

    def client_connected(self, client: connection.Client) -> None:
        if not Host(client.peername[0].partition("%")[0]).is_loopback and not has_password():
            client.error = NEEDS_PASSWORD

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        if request.host == variables.OWN_HOST and request.url == f"http://{request.host}/" and not flow.response:
            flow.response = http.Response.make(200, _certificate().read_bytes())

    def tls_failed_client(self, data: tls.TlsData) -> None:
        # A client that closes without a word may only have been cancelled, but Node.js refuses in just that way.
        host = data.conn.sni or ""
        if host not in self._refused_hosts and len(self._refused_hosts) < MOST_REFUSALS_LOGGED:
            self._refused_hosts.add(host)
            logger.warning("A client refused our certificate for %s. %s", host, self._advice)

    def _is_decrypted(self, host: str, port: int) -> bool:
        return self._decrypted.match(f"{host}:{port}") is not None

    async def _announce(self) -> None:
        servers = list(ctx.master.addons.get("proxyserver").servers)
        for server in servers:
            # mitmproxy begins to listen, on every interface, a moment before it loads a script.
            wanted = Host(server.mode.listen_host(ctx.options.listen_host))
            if wanted.is_loopback and not all(Host(address[0]).is_loopback for address in server.listen_addrs):
                await server.stop()
                await server.start()
        if self._advice or not servers or not self._service.engine:
            return
        trust = await self._arrange_trust()
        self._advice = f"Set its variable:\n{trust}"
        for server in servers:
            if not server.listen_addrs:
                continue
            url = variables.proxy_url(*server.listen_addrs[0][:2])
            if isinstance(server.mode, ReverseMode):
                logger.info("Headroom is ready. Give clients the base URL %s.", url)
            else:
                logger.info("Headroom is ready. Set the proxy, and your client's CA:\n  HTTPS_PROXY=%s\n%s", url, trust)

    async def _arrange_trust(self) -> str:
        """Write the clients' bundles, and return a line for each of their variables.

        Providers are checked against the same roots, unless the user has chosen others.
        """
        paths = dict.fromkeys(variables.CLIENT_TRUST, str(_certificate()))
        with suppress(OSError):  # There is no state folder to write to.
            written = await asyncio.to_thread(bundles.write, _certificate(), variables.users_own(os.environ))
            # Most of these variables replace a client's roots, which it still needs for the hosts that we tunnel.
            paths |= {name: written.variables[name] for name in paths if name != variables.ADDS_TO_ROOTS}
            if not (ctx.options.ssl_verify_upstream_trusted_ca or ctx.options.ssl_verify_upstream_trusted_confdir):
                ctx.options.ssl_verify_upstream_trusted_ca = written.upstream
        lines = [f"  {name}={shlex.quote(paths[name])}  # {who}" for name, who in variables.CLIENT_TRUST.items()]
        return "\n".join(lines)


def has_password() -> bool:
    return ctx.options.proxyauth not in (None, "", "any")


def _certificate() -> Path:
    return Path(ctx.options.confdir).expanduser().absolute() / CERTIFICATE_FILE
