"""The background proxy's own process: `python -m headroom_mitm.launch.resident NAME`.

It reads its spec from its folder, and takes the port over from the proxy that has it, which finishes its requests and
leaves. So an upgrade or a changed option never leaves a client without a proxy.
"""

import asyncio
import errno
import logging
import os
import random
import secrets
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mitmproxy import http
from mitmproxy.utils import asyncio_utils
from msgspec.structs import replace

from headroom_core.settings import Settings
from headroom_mitm import config, files, options
from headroom_mitm.config import Config
from headroom_mitm.hooks.control import Activity, Control, Password
from headroom_mitm.launch import proxy, runs
from headroom_mitm.launch.instances import MAIN, SERVICE, SUPERVISED, Address, Installed, Instance, Running, Spec
from headroom_mitm.launch.processes import ProcessId, wait_until
from headroom_mitm.launch.runs import Summary
from headroom_mitm.launch.summary import Summaries
from headroom_mitm.observers.figures import Figures
from headroom_mitm.options import PREFIX, BadOption, UserFiles

logger = logging.getLogger("headroom.resident")

ADVICE = "Start the client with `headroom run`, or evaluate `headroom env` in its shell."
FALL_BACK = "--last-good-options"
RESTART_STATUS = 75
PORTS = range(20_000, 32_000)
"""These are below the ports that systems hand to outgoing connections, so ours is rarely taken while we are down."""
TICK_S = 2
REVIEW_INTERVAL_S = 60
UNUSED_S = 600
"""A proxy other than the main one leaves when nothing has used it for this long, and nothing points at it."""
DRAIN_S = 300
"""A proxy that has been replaced closes the connections that have been idle for this long."""
LAST_REQUEST_S = 2
RELEASE_S = 2


class Resident:
    """A background proxy, from start to exit."""

    name = "headroom-resident"

    def __init__(self, instance: Instance, *, supervised: bool, falls_back: bool) -> None:
        """With `falls_back` it uses the options that it last started with, instead of the present ones."""
        self.has_started = False
        self._instance = instance
        self._supervised = supervised
        self._falls_back = falls_back
        self._stamp = instance.stamp()
        self._process = ProcessId.current()
        self._activity = Activity()
        self._replaced = False
        self._status = 0

    async def serve(self) -> int:
        """Run until stopped or replaced, and return the exit status."""
        spec = self._instance.read(Spec)
        if not spec:
            raise BadOption(f"There is no proxy to start in {self._instance.folder}. Run `headroom install`.")
        self._log = proxy.LogFile(self._instance.log.name)
        if spec.folder and (Path(spec.folder).exists() or not self._falls_back):
            os.chdir(spec.folder)
        chosen = self._last_good_config(spec) if self._falls_back else self._config(spec)
        self._values = chosen.values | options.request_values(chosen.values)
        self._proxy = proxy.Proxy(chosen, spec.environment, advice=ADVICE)
        self._summaries = Summaries(self._proxy.configuration)
        logging.getLogger().addHandler(self._summaries)
        self._address = self._free_address()
        password = Password(self._address.password)
        handlers = {
            "ping": self._ping,
            "summary": self._summary,
            "release": self._release,
            "release-metrics": self._release_metrics,
        }
        control = Control(password, handlers)
        self._master = proxy.quiet_master()
        if chosen.values["metrics_port"]:  # That port is opened while the addons load, which may yet fail.
            self._instance.ask("release-metrics")
        self._proxy.equip(
            self._master, self._address.port, [self._summaries.observe], [password, control, self, self._activity]
        )
        await self._master.addons.get("errorcheck").shutdown_if_errored()
        self._take_over()
        proxy.shut_down_on_signals(self._master)
        await self._master.run()
        if not self._replaced and not self._status and self._is_on_record():
            self._instance.delete(Running)
            runs.release_clients(self._instance.name)
        return self._status

    def running(self) -> None:
        record = replace(self._proxy.record(self._master), stamp=self._stamp, is_supervised=self._supervised)
        record = replace(record, has_fallen_back=self._falls_back)
        self.has_started = True
        files.save(_last_good(self._instance), self._values)
        self._instance.write(Address(record.port, self._address.password))
        self._instance.write(record)
        self._log.end_start_up()
        asyncio_utils.create_task(self._keep_watch(), name=self.name, keep_ref=True)

    def _config(self, spec: Spec) -> Config:
        values = dict(spec.values)
        if installed := self._instance.read(Installed):
            values |= installed.values
        chosen = config.load([f"{PREFIX}{name}={options.spelt(value)}" for name, value in values.items()], {})
        chosen.mitmproxy_options = spec.mitmproxy_options
        chosen.files = UserFiles.read()
        return chosen

    def _last_good_config(self, spec: Spec) -> Config:
        logger.warning("The last good options stay in use.")
        path = _last_good(self._instance)
        values = files.load(path, dict[str, Any]) or {}
        if installed := self._instance.read(Installed):
            values |= installed.values
        choices = {name: config.Choice(values[name], path) for name in values.keys() & options.OPTIONS.keys()}
        chosen = Config(config.defaults() | choices, spec.mitmproxy_options)
        chosen.files = UserFiles(Settings().prices, frozenset())
        return chosen

    def _free_address(self) -> Address:
        """The address that it had before, unless another program has taken the port."""
        address = self._instance.read(Address)
        if address and (self._instance.running() or _becomes_free(address.port)):
            return address
        if address and self._instance.is_installed:
            raise BadOption(f"Another program has port {address.port}. Run `headroom install` to move to another.")
        port = next(filter(_is_free, random.sample(PORTS, len(PORTS))))
        return Address(port, secrets.token_hex(16))

    def _take_over(self) -> None:
        earlier = self._instance.running()
        if earlier and not _is_free(earlier.port) and not self._instance.ask("release"):
            earlier.process.kill()  # It hangs.
            _becomes_free(earlier.port)

    async def _ping(self, flow: http.HTTPFlow) -> bool:
        return True

    async def _summary(self, flow: http.HTTPFlow) -> Summary | None:
        """The account of the run that asks. A client can exit a moment before its last request is settled."""
        run_of = self._proxy.configuration.run_of
        run = run_of(flow)
        if not run:
            return None
        await _until(lambda: run not in map(run_of, self._activity.in_flight), LAST_REQUEST_S)
        return await asyncio.to_thread(self._summaries.of, run)

    async def _release(self, flow: http.HTTPFlow) -> bool:
        """Give up the proxy's port to a successor. Connections that are open are still served."""
        self._replaced = True
        for server in self._master.addons.get("proxyserver").servers:
            if server.is_running:
                await server.stop()
        return True

    async def _release_metrics(self, flow: http.HTTPFlow) -> bool:
        self._master.addons.get(Figures.name).done()
        return True

    async def _keep_watch(self) -> None:
        await asyncio.to_thread(runs.delete_old)
        reviewed_at = time.monotonic()
        while not self._is_done():
            await asyncio.sleep(TICK_S)
            if not self._replaced and time.monotonic() - reviewed_at > REVIEW_INTERVAL_S:
                reviewed_at = time.monotonic()
                if await self._should_leave():
                    break
        if self._supervised and self._instance.read(Running):
            self._status = RESTART_STATUS
        self._master.shutdown()

    def _is_done(self) -> bool:
        if not self._replaced:
            return not self._is_on_record()
        is_stopped = not self._instance.read(Running)
        has_connections = bool(self._master.addons.get("proxyserver").connections)
        return is_stopped or not has_connections or self._activity.is_quiet_for(DRAIN_S)

    async def _should_leave(self) -> bool:
        """Whether to go at a quiet moment: to be restarted up to date, or for good if nothing needs this proxy."""
        await asyncio.to_thread(runs.delete_old)
        if self._supervised:
            return await asyncio.to_thread(self._is_outdated) and self._activity.is_quiet_for(REVIEW_INTERVAL_S)
        is_main = self._instance == MAIN and not SERVICE.is_installed
        if is_main or not self._activity.is_quiet_for(UNUSED_S):
            return False
        return not await asyncio.to_thread(self._instance.is_in_use) and self._activity.is_quiet_for(UNUSED_S)

    def _is_outdated(self) -> bool:
        # If Headroom has been removed, this process is all that its clients still have.
        return Path(__file__).exists() and self._instance.stamp() != self._stamp

    def _is_on_record(self) -> bool:
        record = self._instance.read(Running)
        return record is not None and record.process == self._process


def _last_good(instance: Instance) -> Path:
    """The file with the options that a proxy last started with."""
    return instance.folder / "values.json"


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise
        return False
    return True


def _becomes_free(port: int) -> bool:
    """Whether a port is free, or soon is. A process that has been killed holds its sockets for a moment longer."""
    return wait_until(lambda: _is_free(port), RELEASE_S)


async def _until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.005)


async def main(arguments: list[str]) -> int:
    """Run the proxy that the arguments name, and return the exit status."""
    instance = Instance(arguments[0])
    resident = Resident(instance, supervised=SUPERVISED in arguments, falls_back=FALL_BACK in arguments)
    try:
        return await resident.serve()
    except (BadOption, OSError) as error:
        logger.error("%s", error)
    except SystemExit:  # This is how mitmproxy ends once an error has been logged during start-up.
        pass
    # Installed clients have no other route, so a bad edit must not keep the service down.
    if (
        instance == SERVICE
        and _last_good(instance).exists()
        and not resident.has_started
        and FALL_BACK not in arguments
    ):
        os.execv(sys.executable, [*sys.orig_argv, FALL_BACK])
    return 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main(sys.argv[1:])))
