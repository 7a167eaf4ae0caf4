"""The background proxy's editing process, which the keeper starts: `python -m headroom_mitm.launch.worker`.

An upgrade or a changed option makes it ask for a successor. It goes on serving unless that one starts.
"""

import asyncio
import logging
import os
import sys
import time
import weakref
from contextlib import suppress
from functools import partial
from logging.handlers import RotatingFileHandler
from pathlib import Path
from urllib.parse import unquote

from mitmproxy import http
from mitmproxy.options import Options
from mitmproxy.tools.dump import DumpMaster
from mitmproxy.utils import asyncio_utils
from msgspec.structs import replace

import headroom_core
import headroom_mitm
from headroom_core.store.paths import config_folder
from headroom_mitm import config, files, hosts
from headroom_mitm.config import COMMAND_LINE, Choice, Config
from headroom_mitm.hooks.control import Control, Password
from headroom_mitm.hooks.routing import Caller, Routing
from headroom_mitm.hooks.service import Service
from headroom_mitm.launch import background, last_good, proxy, record, runs
from headroom_mitm.launch.callers import Callers
from headroom_mitm.launch.record import ProxyRecord, Running
from headroom_mitm.launch.runs import Summary
from headroom_mitm.launch.summary import Summaries
from headroom_mitm.observers.metrics import Metrics
from headroom_mitm.options import BadOption
from headroom_mitm.standby.control import CLIENT_PORT
from headroom_mitm.standby.workers import READY
from headroom_mitm.trust import proof, variables

logger = logging.getLogger("headroom.worker")

ADVICE = "Start the client with `headroom run`, or evaluate `headroom env` in its shell."
REVIEW_INTERVAL_S = 60
LAST_REQUEST_S = 2
LOG_BYTES = 2 << 20


class Editor:
    """The addon that makes a proxy the keeper's worker."""

    name = "headroom-worker"

    def __init__(self, found: ProxyRecord) -> None:
        self._record = found
        self._stamp = _stamp()
        self._flows: weakref.WeakSet[http.HTTPFlow] = weakref.WeakSet()
        self._summaries = Summaries()
        logging.getLogger().addHandler(self._summaries)

    async def serve(self, errors: logging.Handler) -> None:
        spec = self._record.spec
        # The Redis client finds its roots only in the environment.
        os.environ.update({name: value for name, value in spec.environment.items() if name.startswith("SSL_CERT_")})
        chosen, self._bad_option = last_good.choose(spec)
        self._good_values = chosen.values
        own_hosts = list(chosen.values["hosts"])
        every_host = dict.fromkeys([*own_hosts, *(host for run in runs.every_run() for host in run.hosts)])
        widened = Config(chosen.choices | {"hosts": Choice(list(every_host), COMMAND_LINE)}, chosen.mitmproxy_options)
        widened.files = chosen.files
        self._proxy = proxy.Proxy(widened, spec.environment, advice=ADVICE, label="background")
        self._callers = Callers(self._record, own_hosts, self._proxy.bundles_for)
        self._routing = Routing(self._caller_of)
        password = Password(self._record.password)
        handlers = {
            "health": self._health,
            "describe": self._describe,
            "summary": self._summary,
            "metrics": self._release_metrics,
        }
        if chosen.values["metrics_port"]:  # That port is opened while the addons load.
            background.ask(self._record, "metrics", object)
        self._master = DumpMaster(Options(), with_termlog=False, with_dumper=False)
        self._proxy.equip(self._master, 0, [password, Control(password, handlers), self, self._routing])
        self._service: Service = self._master.addons.get(Service.name)
        self._errors = errors
        await self._master.run()

    def running(self) -> None:
        self._running = self._proxy.describe(self._master)
        logging.getLogger().removeHandler(self._errors)
        for work in (self._beat(), self._review()):
            asyncio_utils.create_task(work, name=self.name, keep_ref=True)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if not flow.response and not flow.is_replay:
            self._flows.add(flow)

    async def _caller_of(self, flow: http.HTTPFlow) -> Caller:
        user, _ = flow.metadata["proxyauth"]
        client_port = int(flow.request.headers.pop(CLIENT_PORT, 0))
        profile = unquote(flow.request.headers.pop(proof.PROFILE, ""))

        def find() -> Caller:
            caller = self._callers.of(user, client_port, profile)
            if caller.own.https:
                last_good.remember(network=list(caller.own), roots=caller.roots)
            return caller

        return await asyncio.to_thread(find)

    async def _health(self, flow: http.HTTPFlow) -> dict[str, str]:
        assert self._service.engine
        troubles = {
            "proxy-down": self._routing.fault,
            "removed": not Path(__file__).exists() and "The package has been removed.",
            "last-good": self._bad_option,
            "store-down": self._service.engine.store.down and f"See {record.log_file()}.",
        }
        return next(({"trouble": name, "detail": text} for name, text in troubles.items() if text), {"trouble": ""})

    async def _describe(self, flow: http.HTTPFlow) -> Running:
        """As the run that asks needs to know it."""
        run = self._proxy.configuration.run_of(flow)

        def describe() -> Running:
            has_hosts = not run or set(run.hosts) <= set(self._running.hosts)
            trust = self._proxy.bundles_for((run or self._record.spec).environment).variables
            is_current = has_hosts and _stamp() == self._stamp
            return replace(self._running, port=self._record.port, trust=trust, is_current=is_current)

        return await asyncio.to_thread(describe)

    async def _summary(self, flow: http.HTTPFlow) -> Summary | None:
        """The account of the run that asks. A client can exit a moment before its last request is settled."""
        configuration = self._proxy.configuration
        run = configuration.run_of(flow)
        if not run or not self._service.engine:
            return None
        deadline = time.monotonic() + LAST_REQUEST_S
        flows = [each for each in self._flows if configuration.run_of(each) == run]
        while time.monotonic() < deadline and any(each.live for each in flows):
            await asyncio.sleep(0.005)
        store = self._service.engine.store.store
        return await asyncio.to_thread(self._summaries.of, run, store, configuration.settings.prices)

    async def _release_metrics(self, flow: http.HTTPFlow) -> None:
        """Give up the metrics' port to a successor."""
        self._master.addons.get(Metrics.name).done()

    async def _beat(self) -> None:
        """Tell the keeper that we are here, for as long as it is."""
        with suppress(OSError):
            while True:
                os.write(1, f"\n{READY}{self._running.port}\n".encode())
                await asyncio.sleep(1)
        self._master.shutdown()

    async def _review(self) -> None:
        """Ask for a successor when this one is out of date."""
        network = last_good.recall().get("network") or list(variables.network(self._record.spec.environment, None))
        decrypted = hosts.pattern(hosts.decrypted(self._running.hosts))
        await asyncio.to_thread(last_good.remember, values=self._good_values, decrypted=decrypted, network=network)
        await asyncio.to_thread(runs.delete_old)
        restart = partial(background.ask, self._record, "restart", str, seconds=background.START_TIMEOUT_S)
        failure: str | None = None
        while failure != "":
            await asyncio.sleep(REVIEW_INTERVAL_S)
            if await asyncio.to_thread(_stamp) != self._stamp:
                failure = await asyncio.to_thread(restart)


def _stamp() -> dict[str, tuple[int, int]]:
    """The last change to each file that a worker reads at its start."""
    paths = [*config_folder().glob("*.toml"), *config.mitmproxy_files()]
    for package in (headroom_core, headroom_mitm):
        paths += Path(package.__path__[0]).rglob("*.py")
    return files.last_changes(paths)


def _log_to_file() -> logging.Handler:
    """Send the log to a file that rotates, and return the handler that tells the keeper why a start fails."""
    logging.raiseExceptions = False  # A full disk costs the log, and no more.
    logging.captureWarnings(True)
    errors = logging.StreamHandler(sys.stderr)
    errors.setLevel(logging.ERROR)
    logging.getLogger().addHandler(errors)
    with suppress(OSError):
        files.private_folder("logs")
        file = RotatingFileHandler(record.log_file(), maxBytes=LOG_BYTES, backupCount=1, encoding="utf-8")
        file.setFormatter(logging.Formatter("%(asctime)s %(process)d %(message)s"))
        logging.getLogger().addHandler(file)
    return errors


async def main() -> None:
    found = record.load()
    if not found:
        sys.exit("The proxy's record has been deleted. Run `headroom install`.")
    errors = _log_to_file()
    try:
        await Editor(found).serve(errors)
    except (BadOption, OSError) as error:
        logger.error("%s", error)


if __name__ == "__main__":
    asyncio.run(main())
