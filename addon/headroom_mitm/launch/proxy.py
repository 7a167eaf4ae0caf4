"""mitmproxy with the addon and our own CA, inside the `headroom` command's process."""

import asyncio
import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from logging.handlers import RotatingFileHandler

from mitmproxy import exceptions, hooks, options
from mitmproxy.master import Master
from mitmproxy.tools.dump import DumpMaster

from headroom_mitm import addon
from headroom_mitm.hooks.bypass import Bypass
from headroom_mitm.hooks.service import Observer
from headroom_mitm.options import BadOption
from headroom_mitm.trust.authority import private_folder

LOG_BYTES = 2 << 20
WARNINGS_SHOWN = 5


def serve(settings: Sequence[str], *, web: bool) -> None:
    """`settings` are as for mitmproxy's `--set`."""

    async def main() -> None:
        make: Callable[[options.Options], Master] = DumpMaster
        if web:
            from mitmproxy.tools.web.master import WebMaster as make

        master = _equip(make(options.Options()), settings, ())
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: master.shutdown())
        await master.run()

    asyncio.run(main())


@contextmanager
def in_background(settings: Sequence[str], observer: Observer) -> Iterator[int]:
    """Yields the port. The terminal belongs to someone else, so the log goes to a file, and warnings wait."""
    started: Future[Master] = Future()
    warnings, path = _Warnings(), private_folder("logs") / "run.log"
    log = RotatingFileHandler(path, maxBytes=LOG_BYTES, backupCount=1, encoding="utf-8")
    log.setFormatter(logging.Formatter("%(asctime)s %(process)d %(message)s"))
    complaints = logging.StreamHandler(sys.stderr)
    complaints.setLevel(logging.ERROR)
    logging.captureWarnings(True)
    logging.getLogger().handlers += [log, complaints, warnings]

    async def main() -> None:
        master = _equip(DumpMaster(options.Options(), with_termlog=False, with_dumper=False), settings, [observer])
        master.addons.add(_Started(lambda: started.set_result(master)))
        await master.run()

    def work() -> None:
        try:
            asyncio.run(main())
        except BaseException as error:
            if not started.done():
                started.set_exception(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    master = started.result()
    logging.getLogger().removeHandler(complaints)
    try:
        if not (addresses := master.addons.get("proxyserver").listen_addrs()):
            raise BadOption("With these options the proxy does not listen.")
        yield addresses[0][1]
    finally:
        with suppress(RuntimeError):  # Its loop has already ended.
            master.shutdown()
        thread.join(timeout=3)
        for warning in [*warnings.first_lines, f"More is in {path}."] if warnings.first_lines else ():
            print("Headroom:", warning, file=sys.stderr)


class _Warnings(logging.Handler):
    """Keeps the first few of our own."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.first_lines: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith("headroom") and len(self.first_lines) < WARNINGS_SHOWN:
            self.first_lines[record.getMessage().partition("\n")[0]] = None


class _Started:
    def __init__(self, running: Callable[[], None]) -> None:
        self.running = running


def _equip(master: Master, settings: Sequence[str], observers: Sequence[Observer]) -> Master:
    logging.getLogger().setLevel(logging.INFO)
    logging.getLogger("tornado").setLevel(logging.WARNING)
    try:
        master.options.set(*settings, defer=True)
        master.addons.add(*addon.create(observers), Bypass())
        if master.options.deferred:
            raise BadOption(f"There is no option {next(iter(master.options.deferred))}.")
        master.addons.trigger(hooks.ConfigureHook(set(master.options.keys())))
    except exceptions.OptionsError as error:
        raise BadOption(str(error)) from None
    return master
