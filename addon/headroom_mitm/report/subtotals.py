"""The report on a store. A large store is added up about a day at a time, and the subtotals are kept for the next run.

A subtotal is named after its records and after all else that it depends on, so none can be out of date.
"""

import pickle
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from headroom_core.conversation import usage_records
from headroom_core.hashing import fingerprint
from headroom_core.store.base import Store
from headroom_core.store.paths import state_folder
from headroom_core.usage import catalogue
from headroom_core.usage.prices import Price
from headroom_core.usage.report import Report
from headroom_mitm import files

MIN_REQUESTS = 10_000
"""Fewer are added up in no time."""


def path() -> Path:
    """The file of subtotals. Like the usage records, it names projects and sessions, and holds no content."""
    return state_folder() / "subtotals"


def report_on(store: Store, prices: Mapping[str, Price], since: float) -> Report:
    """The report on the requests from this time on."""
    method = _method(prices)
    kept = _load()
    report = Report(prices, since=since)
    parts: dict[str, Report] = {}
    for records, manifests in usage_records.in_batches(store, since):
        name = f"{method}/{records}"
        if name in kept:
            part = pickle.loads(kept[name])
        else:
            part = report.sequel()
            for manifest in manifests:
                part.add(manifest)
        report.extend(part)
        parts[name] = part
    if since:
        report.has_earlier = usage_records.any_before(store, since)
    elif report.total.requests < MIN_REQUESTS:
        with suppress(OSError):
            path().unlink()
    elif parts.keys() != kept.keys():
        _save({name: kept.get(name) or pickle.dumps(part) for name, part in parts.items()})
    return report


def _method(prices: Mapping[str, Price]) -> str:
    """A fingerprint of the code, the prices and the time zone."""
    code = [source.stat().st_mtime_ns for source in sorted(Path(catalogue.__file__).parent.glob("*.py"))]
    return fingerprint(code, catalogue.installed_digest(), msgspec.to_builtins(prices), time.tzname, time.timezone)


def _load() -> dict[str, bytes]:
    try:
        return msgspec.msgpack.decode(path().read_bytes(), type=dict[str, bytes])
    except (OSError, msgspec.DecodeError):
        return {}


def _save(subtotals: dict[str, bytes]) -> None:
    with suppress(OSError):  # The next run is then no quicker than this one.
        files.private_folder()
        files.write(path(), msgspec.msgpack.encode(subtotals))
