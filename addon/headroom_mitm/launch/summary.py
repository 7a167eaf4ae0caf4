"""What `headroom run` prints when its command has ended. The proxy words it, as it has the prices loaded."""

import logging
import re
import time
from collections import deque
from collections.abc import Mapping

from headroom_core.conversation import usage_records
from headroom_core.store.base import Store, StoreError
from headroom_core.usage.manifest import Manifest
from headroom_core.usage.prices import Price
from headroom_core.usage.report import Report
from headroom_mitm.launch.runs import Run, Summary
from headroom_mitm.report.wording import headlines, printable

WARNINGS_KEPT = 100
WARNINGS_SHOWN = 5
_SESSION_ID = re.compile(r"\w[\w-]*", re.ASCII)  # It goes into a command for the user to paste.


def manifests_of(run: Run, store: Store) -> list[Manifest]:
    return [manifest for manifest in usage_records.manifests(store, run.started_at) if manifest.run == run.id]


class Summaries(logging.Handler):
    """Collects our own recent warnings, and sums up a run from them and its manifests."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._warnings: deque[tuple[float, str]] = deque(maxlen=WARNINGS_KEPT)

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith("headroom"):
            self._warnings.append((time.time(), record.getMessage().partition("\n")[0]))

    def of(self, run: Run, store: Store, prices: Mapping[str, Price]) -> Summary:
        warnings = dict.fromkeys(printable(text) for at, text in list(self._warnings) if at >= run.started_at)
        shown = list(warnings)[:WARNINGS_SHOWN]
        try:
            manifests = manifests_of(run, store)
        except StoreError:
            return Summary("What was saved is unknown, as the store cannot be read.", 0, [], shown)
        report = Report(prices)
        for manifest in manifests:
            report.add(manifest)
        savings = " ".join(headlines(report))
        if report.skipped["paused"]:
            savings += " New edits were paused."
        turns = [each.session for each in manifests if each.succeeded and each.billed and not each.refresh]
        latest_first = dict.fromkeys(filter(_SESSION_ID.fullmatch, reversed(turns)))
        return Summary(savings, len(turns), list(reversed(latest_first)), shown)
