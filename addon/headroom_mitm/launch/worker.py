"""The background proxy's editing process, which the keeper starts: `python -m headroom_mitm.launch.worker`.

An upgrade or a changed option makes it ask for a successor. It goes on serving unless that one starts.
"""

import asyncio
import logging
import os
import sys
import threading
import time
import weakref
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from mitmproxy import http
from mitmproxy.utils import asyncio_utils
from msgspec.structs import replace

import headroom_core
import headroom_mitm
from headroom_core import open_store
from headroom_core.settings import Settings
from headroom_core.store.base import BadStore, StoreError
from headroom_core.store.paths import config_folder
from headroom_mitm import config, files, hosts, options
from headroom_mitm.config import COMMAND_LINE, Choice, Config
from headroom_mitm.hooks.control import Control, Password
from headroom_mitm.hooks.routing import Origin, Routing
from headroom_mitm.hooks.service import Service
from headroom_mitm.launch import background, proxy, record, runs
from headroom_mitm.launch.origins import Origins
from headroom_mitm.launch.record import Record, Running
from headroom_mitm.launch.runs import Summary
from headroom_mitm.launch.summary import Summaries
from headroom_mitm.observers.metrics import Metrics
from headroom_mitm.options import BadOption, UserFiles
from headroom_mitm.standby.control import CLIENT_PORT, MEMORY
from headroom_mitm.standby.workers import READY
from headroom_mitm.trust import variables

logger = logging.getLogger("headroom.worker")

ADVICE = "Start the client with `headroom run`, or evaluate `headroom env` in its shell."
REVIEW_INTERVAL_S = 60
LAST_REQUEST_S = 2


class Editor:
    """The addon that makes a proxy the keeper's worker."""

    name = "headroom-worker"

    def __init__(self, found: Record) -> None:
        self._record = found
        self._stamp = _stamp()
        self._memory = files.load(record.folder() / MEMORY, dict[str, Any]) or {}
        """What has to be known when the user's files cannot be used, or no worker can run."""
        self._bad_option = ""
        self._flows: weakref.WeakSet[http.HTTPFlow] = weakref.WeakSet()
        self._summaries = Summaries()
        logging.getLogger().addHandler(self._summaries)

    async def serve(self, log: proxy.LogFile) -> None:
        spec = self._record.spec
        # The Redis client finds its roots only in the environment.
        os.environ.update({name: value for name, value in spec.environment.items() if name.startswith("SSL_CERT_")})
        chosen = self._config()
        self._good_values = chosen.values | options.request_values(chosen.values)
        own_hosts = list(chosen.values["hosts"])
        every_host = dict.fromkeys([*own_hosts, *(host for run in runs.every_run() for host in run.hosts)])
        widened = Config(chosen.choices | {"hosts": Choice(list(every_host), COMMAND_LINE)}, spec.mitmproxy_options)
        widened.files = chosen.files
        self._proxy = proxy.Proxy(widened, spec.environment, advice=ADVICE, label="background")
        self._origins = Origins(self._record, own_hosts, self._proxy.bundles_for)
        self._routing = Routing(self._origin_of)
        password = Password(self._record.password)
        handlers = {
            "health": self._health,
            "describe": self._describe,
            "summary": self._summary,
            "metrics": self._release_metrics,
        }
        if chosen.values["metrics_port"]:  # That port is opened while the addons load.
            background.ask(self._record, "metrics", object)
        self._master = proxy.quiet_master()
        self._proxy.equip(self._master, 0, more=[password, Control(password, handlers), self], routing=self._routing)
        self._service: Service = self._master.addons.get(Service.name)
        self._log = log
        proxy.shut_down_on_signals(self._master)
        await self._master.run()

    def running(self) -> None:
        self._running = self._proxy.describe(self._master)
        self._log.end_start_up()
        threading.Thread(target=self._end_with_input, daemon=True).start()
        for work in (self._beat(), self._review()):
            asyncio_utils.create_task(work, name=self.name, keep_ref=True)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if not flow.response and not flow.is_replay:
            self._flows.add(flow)

    def _config(self) -> Config:
        """The present options. Installed clients have no other route, so if those are bad they get the last good."""
        spec = self._record.spec
        try:
            os.chdir(spec.folder or ".")
            chosen = _with_values(config.load([], {}).choices, spec.values)
            options.check(chosen.values)
            chosen.settings  # noqa: B018 (this reads the user's other files)
            _check_store(chosen.values["store"])
        except (BadOption, BadStore, OSError) as error:
            if not self._record.profiles or "values" not in self._memory:
                raise BadOption(str(error)) from None
            logger.warning("%s The last good options stay in use.", error)
            self._bad_option = str(error)
            chosen = _with_values(config.defaults(), self._memory["values"] | {"project": ""})
            chosen.files = UserFiles(Settings().prices, frozenset())
        return chosen

    def _remember(self, **facts: object) -> None:
        if any(self._memory.get(name) != value for name, value in facts.items()):
            self._memory = self._memory | facts
            with suppress(OSError):
                files.save(record.folder() / MEMORY, self._memory)

    async def _origin_of(self, flow: http.HTTPFlow) -> Origin:
        user, _ = flow.metadata["proxyauth"]
        client_port = int(flow.request.headers.pop(CLIENT_PORT, 0))

        def find() -> Origin:
            origin = self._origins.of(user, client_port)
            if origin.own.https:
                self._remember(network=list(origin.own), roots=origin.roots)
            return origin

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
        while time.monotonic() < deadline and any(
            each.live and configuration.run_of(each) == run for each in self._flows
        ):
            await asyncio.sleep(0.005)
        store = self._service.engine.store.store
        return await asyncio.to_thread(self._summaries.of, run, store, configuration.settings.prices)

    async def _release_metrics(self, flow: http.HTTPFlow) -> None:
        """Give up the metrics' port to a successor."""
        self._master.addons.get(Metrics.name).done()

    def _end_with_input(self) -> None:
        os.read(0, 1)
        self._master.shutdown()

    async def _beat(self) -> None:
        with suppress(OSError):
            while True:
                os.write(1, f"\n{READY}{self._running.port}\n".encode())
                await asyncio.sleep(1)

    async def _review(self) -> None:
        """Ask for a successor when this one is out of date."""
        network = list(variables.network(self._record.spec.environment, None))
        facts = {"values": self._good_values, "decrypted": hosts.pattern(hosts.decrypted(self._running.hosts))}
        await asyncio.to_thread(self._remember, **{"network": network, **self._memory, **facts})
        await asyncio.to_thread(runs.delete_old)
        while True:
            await asyncio.sleep(REVIEW_INTERVAL_S)
            if await asyncio.to_thread(_stamp) != self._stamp:
                failure = await asyncio.to_thread(
                    background.ask, self._record, "restart", str, seconds=background.START_TIMEOUT_S
                )
                if failure == "":
                    return


def _with_values(choices: dict[str, Choice], values: Mapping[str, Any]) -> Config:
    return Config(choices | {name: Choice(values[name], COMMAND_LINE) for name in values.keys() & choices.keys()}, [])


def _check_store(url: str) -> None:
    """Raises `BadStore` for a store that will never work. One that is down for now is no reason not to start."""
    with closing(open_store(url)) as store:
        try:
            store.check()
        except StoreError as error:
            if isinstance(error, BadStore):
                raise


def _stamp() -> dict[str, tuple[int, int]]:
    """The last change to each file that a worker reads at its start."""
    paths = [*config_folder().glob("*.toml"), *config.mitmproxy_files()]
    for package in (headroom_core, headroom_mitm):
        paths += Path(package.__path__[0]).rglob("*.py")
    return files.last_changes(paths)


def main() -> None:
    found = record.load()
    if not found:
        sys.exit("The proxy's record has been deleted. Run `headroom install`.")
    log = proxy.LogFile(record.log_file().name)
    try:
        asyncio.run(Editor(found).serve(log))
    except (BadOption, OSError) as error:
        logger.error("%s", error)


if __name__ == "__main__":
    main()
