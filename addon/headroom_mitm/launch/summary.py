"""What `headroom run` prints when its command has ended. The proxy words it, as it has the prices loaded."""

import logging
import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from mitmproxy import http

from headroom_core.exchange import Exchange
from headroom_core.usage.manifest import Manifest
from headroom_core.usage.report import Report
from headroom_mitm.hooks.configuration import Configuration
from headroom_mitm.launch.runs import Run, Summary
from headroom_mitm.report.wording import headlines, printable

WARNINGS_KEPT = 100
WARNINGS_SHOWN = 5
_SESSION_ID = re.compile(r"\w[\w-]*", re.ASCII)  # It goes into a command for the user to paste.


class Summaries(logging.Handler):
    """Collects each run's manifests, and our own recent warnings."""

    def __init__(self, configuration: Configuration) -> None:
        super().__init__(logging.WARNING)
        self._configuration = configuration
        self._warnings: deque[tuple[float, str]] = deque(maxlen=WARNINGS_KEPT)

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith("headroom"):
            self._warnings.append((time.time(), record.getMessage().partition("\n")[0]))

    def observe(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        run = self._configuration.run_of(flow)
        if run and run.process.is_running():
            with run.manifests.open("ab") as stream:
                stream.write(msgspec.json.encode(exchange.manifest) + b"\n")

    def of(self, run: Run) -> Summary:
        """Sum up a run that is ending."""
        report = Report(self._configuration.settings.prices)
        requests = 0
        last_request: dict[str, int] = {}
        for manifest in _take_manifests(run):
            report.add(manifest)
            if manifest.succeeded and manifest.billed and not manifest.refresh:
                requests += 1
                last_request[manifest.session] = requests
        savings = " ".join(headlines(report))
        if report.skipped["paused"]:
            savings += " New edits were paused."
        warnings = dict.fromkeys(printable(text) for at, text in list(self._warnings) if at >= run.started_at)
        sessions = sorted(filter(_SESSION_ID.fullmatch, last_request), key=last_request.__getitem__)
        return Summary(savings, requests, sessions, list(warnings)[:WARNINGS_SHOWN])


def _take_manifests(run: Run) -> Iterator[Manifest]:
    with suppress(FileNotFoundError), run.manifests.open("rb") as stream:
        for line in stream:
            with suppress(msgspec.DecodeError):  # A proxy was killed while it wrote this line.
                yield msgspec.json.decode(line, type=Manifest)
    run.manifests.unlink(missing_ok=True)
