"""One replica of a gateway: mitmproxy with no more of its own addons than it needs to carry HTTP, and ours."""

import asyncio
import io
import logging
import os
import signal
import ssl
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mitmproxy import exceptions, hooks, options
from mitmproxy.addons import core, disable_h2c, errorcheck, next_layer, proxyserver, tlsconfig
from mitmproxy.master import Master

from headroom_core.memo import Memo
from headroom_mitm import files
from headroom_mitm.config import Config
from headroom_mitm.hooks import traffic
from headroom_mitm.hooks.configuration import Configuration
from headroom_mitm.hooks.listener import DEFAULTS
from headroom_mitm.hooks.redaction import Redaction
from headroom_mitm.hooks.service import Service
from headroom_mitm.observers import log
from headroom_mitm.observers.metrics import Metrics
from headroom_mitm.options import BadOption
from headroom_mitm.standby.keeper import allow_more_open_files
from headroom_mitm.team.company_proxy import CompanyProxy
from headroom_mitm.team.entrance import Entrance
from headroom_mitm.team.health import Health
from headroom_mitm.team.providers import Destination
from headroom_mitm.team.tokens import Roster
from headroom_mitm.team.way_back import WayBack

logger = logging.getLogger(__name__)

CONVERSATIONS_OF_ONE_USER = 16
"""About how many conversations of 100,000 tokens the memos hold as they are."""


@dataclass(frozen=True)
class Replica:
    """What the operator has chosen for a replica, beyond the options of any proxy."""

    host: str
    port: int
    certificate: Path
    providers: Mapping[str, Destination]
    drain_s: float
    conversations: int

    def serve(self, config: Config) -> None:
        """Serve until a signal has drained it."""
        _check_certificate(self.certificate)
        allow_more_open_files()
        Memo.scale = self.conversations / CONVERSATIONS_OF_ONE_USER
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)
        logging.getLogger().setLevel(logging.INFO)
        logging.getLogger("mitmproxy").setLevel(logging.WARNING)  # Each health check would be two lines.
        asyncio.run(self._serve(config))

    def running(self) -> None:
        logger.info("Headroom is ready on port %s, for %s.", self.port, ", ".join(self.providers))

    async def _serve(self, config: Config) -> None:
        # mitmproxy's own message about a port in use would suggest an option that this command lacks.
        (await asyncio.start_server(lambda *_: None, self.host, self.port)).close()
        master = _master()
        service = Service(Configuration(config))
        master.addons.add(Redaction(), service.configuration, service)
        if not service.engine:
            raise SystemExit(1)  # The log has said why.
        roster = Roster(service.engine.store.store)
        roster.reload()
        entrance = Entrance(roster, self.providers)
        health = Health(roster, entrance, self.drain_s)
        log.subscribe(service)
        master.addons.add(health, entrance, CompanyProxy(), *traffic.addons(service, entrance.covers))
        master.addons.add(WayBack(self.providers), Metrics(service), self)
        self._set_options(master, config)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, health.drain)
        await master.run()

    def _set_options(self, master: Master, config: Config) -> None:
        defaults = {
            "tcp_timeout": DEFAULTS["tcp_timeout"],
            "stream_large_bodies": DEFAULTS["stream_large_bodies"],
            "ssl_verify_upstream_trusted_ca": os.environ.get("SSL_CERT_FILE"),
        }
        fixed = {
            "mode": ["reverse:http://nowhere.invalid"],  # The entrance gives each request its destination.
            "keep_host_header": True,  # It says what the client calls the gateway.
            "connection_strategy": "lazy",
            "listen_host": self.host,
            "listen_port": self.port,
            "certs": [f"*={self.certificate}"],
            "http2": False,  # With one request to a connection, one can be cut off or drained alone.
            "rawtcp": False,
        }
        theirs = [each for each in config.mitmproxy_options if not each.startswith("proxyauth=")]
        if taken := fixed.keys() & {each.partition("=")[0] for each in theirs}:
            raise BadOption(f"A gateway sets {min(taken)} itself. See --host, --port, --cert and --provider.")
        try:
            master.options.update(**defaults)
            master.options.set(*theirs)
            master.options.update(**fixed)
            master.addons.trigger(hooks.ConfigureHook(set(master.options.keys())))
        except exceptions.OptionsError as error:
            raise BadOption(str(error)) from None


def _master() -> Master:
    master = Master(options.Options(confdir=str(files.private_folder("gateway"))), with_termlog=True)
    master.addons.add(core.Core(), errorcheck.ErrorCheck(), disable_h2c.DisableH2C(), proxyserver.Proxyserver())
    master.addons.add(next_layer.NextLayer(), tlsconfig.TlsConfig())
    return master


def _check_certificate(path: Path) -> None:
    try:
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH).load_cert_chain(path, password="")
    except ssl.SSLError:
        raise BadOption(f"{path} should hold a certificate, its chain and its unencrypted key, as PEM.") from None
