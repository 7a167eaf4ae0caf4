"""Work on many sessions, spread over the processor's cores."""

import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path

import click

MAX_WORKERS = 8
SESSIONS_AHEAD = 64
"""How many sessions may be waiting for an earlier one to end."""

type SessionFiles = Sequence[Path]


def each_session[T](
    work: Callable[[SessionFiles], T], sessions: Sequence[SessionFiles], doing: str, bytes_per_worker: int
) -> Iterator[T]:
    """What came of each session, in order, with a progress bar on a terminal.

    `bytes_per_worker` is how much the work gets through in the time that a worker takes to start.
    """
    sizes = [sum(path.stat().st_size for path in session) for session in sessions]
    workers = min(cores(), MAX_WORKERS, len(sessions), sum(sizes) // bytes_per_worker)
    results = _in_workers(workers, work, sessions) if workers > 1 else map(work, sessions)
    label = f"{doing} {len(sessions):,} sessions"
    with click.progressbar(length=sum(sizes), label=label, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        for result, size in zip(results, sizes, strict=True):
            bar.update(size)
            yield result


def cores() -> int:
    """How many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _in_workers[T](workers: int, work: Callable[[SessionFiles], T], sessions: Sequence[SessionFiles]) -> Iterator[T]:
    ahead: deque[Future[T]] = deque()
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _end_silently_on_ctrl_c)
    try:
        for session in sessions:
            ahead.append(pool.submit(work, session))
            if len(ahead) > SESSIONS_AHEAD:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _end_silently_on_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
