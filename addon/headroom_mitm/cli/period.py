"""The options that choose the period of a report."""

import functools
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

import click

from headroom_core.store.base import DAY


def period_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options `--since` and `--days`, and the time from which to report as `since`."""

    @click.option("--since", type=click.DateTime(), metavar="DATE", help="Only from this day on: 2027-01-31.")
    @click.option("--days", type=click.FloatRange(0, min_open=True), metavar="N", help="Only the last N days.")
    @functools.wraps(command)
    def wrapper(since: datetime | None, days: float | None, **others: Any) -> None:
        starts = [0.0]
        if since and since.year > 1970:
            starts.append(since.timestamp())
        if days:
            starts.append(time.time() - days * DAY)
        command(since=max(starts), **others)

    return wrapper
