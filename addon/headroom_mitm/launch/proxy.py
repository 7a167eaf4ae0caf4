"""mitmproxy with the addon and our own CA, in this process."""

import asyncio
import importlib.metadata
import logging
import os
import signal
import time
from collections.abc import Callable, Mapping, Sequence

import msgspec
from mitmproxy import exceptions, hooks, options
from mitmproxy.master import Master
from mitmproxy.tools.dump import DumpMaster

from headroom_mitm import addon, files
from headroom_mitm.config import Config
from headroom_mitm.hooks.configuration import Configuration
from headroom_mitm.hooks.routing import Routing
from headroom_mitm.launch.record import Running
from headroom_mitm.options import BadOption
from headroom_mitm.standby import keeper, locks
from headroom_mitm.trust import authority, bundles, variables


class Proxy:
    """One proxy's options, certificates and addons."""

    def __init__(self, config: Config, environment: Mapping[str, str], advice: str = "", label: str = "") -> None:
        """`environment` has the user's variables. `advice` is as for `Listener`, and `label` for `bundles.write`."""
        self._label = label
        self._advice = advice
        self._config = config
        self._environment = environment
        self.configuration = Configuration(config)
        self._write_certificates()

    def equip(self, master: Master, port: int, more: Sequence[object]) -> None:
        """Give a master our options and addons, and `more` after them."""
        keeper.allow_more_open_files()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: master.shutdown())
        logging.getLogger().setLevel(logging.INFO)
        logging.getLogger("tornado").setLevel(logging.WARNING)
        try:
            master.options.set(*self._mitmproxy_options(port), defer=True)
            master.addons.add(*addon.create(self.configuration, self._write_certificates, self._advice))
            master.addons.add(*more)
            if master.options.deferred:
                raise BadOption(f"There is no option {next(iter(master.options.deferred))}.")
            master.addons.trigger(hooks.ConfigureHook(set(master.options.keys())))
        except exceptions.OptionsError as error:
            raise BadOption(str(error)) from None

    def describe(self, master: Master) -> Running:
        """What the `headroom` command needs to know about this proxy, once it listens."""
        addresses = master.addons.get("proxyserver").listen_addrs()
        if not addresses:
            raise BadOption("With these options the proxy does not listen.")
        return Running(
            os.getpid(),
            since=time.time(),
            version=importlib.metadata.version("headroom-mitm"),
            host=addresses[0][0],
            port=addresses[0][1],
            hosts=list(self._config.values["hosts"]),
            trust=self._bundles.variables,
        )

    def bundles_for(self, environment: Mapping[str, str]) -> bundles.Bundles:
        """The bundles for a client with these variables."""
        return bundles.write(self._authority / authority.CERTIFICATE_FILE, environment, self._label)

    def _write_certificates(self) -> None:
        self._authority = authority.ensure(self._config.hosts)
        self._bundles = self.bundles_for(self._environment)

    def _mitmproxy_options(self, port: int) -> list[str]:
        ours = {
            "listen_port": str(port),
            "confdir": str(self._authority),
            "upstream_cert": "false",  # The real certificate has names outside our CA's constraints.
            "onboarding": "false",
            "connection_strategy": "lazy",  # The way to a host is known only once the client has named it.
            "ssl_verify_upstream_trusted_ca": self._bundles.upstream,
        }
        theirs = self._config.mitmproxy_options
        chosen = {assignment.partition("=")[0] for assignment in theirs}
        return [f"{name}={value}" for name, value in ours.items() if name not in chosen] + theirs


class WhenRunning:
    """The addon that calls a function once the proxy listens."""

    def __init__(self, running: Callable[[], None]) -> None:
        self.running = running


def serve(config: Config, port: int, *, web: bool) -> None:
    """Run a proxy in the foreground until it is stopped."""
    note = files.private_folder("serving") / f"{port}.json"
    own = variables.users_own(os.environ)
    routing = Routing.fixed(own)
    proxy = Proxy(config, own)

    async def main() -> None:
        make: Callable[[options.Options], Master] = DumpMaster
        if web:
            from mitmproxy.tools.web.master import WebMaster as make

        master = make(options.Options())
        announce = WhenRunning(lambda: locks.hold(note, msgspec.json.encode(proxy.describe(master))))
        proxy.equip(master, port, [routing, announce])
        await master.run()

    asyncio.run(main())
