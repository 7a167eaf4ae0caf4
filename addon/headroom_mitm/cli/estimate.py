"""`estimate`: what Headroom would have saved on the conversations that a user already has."""

import multiprocessing
import os
import signal
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path

import click
from rich.console import Console
from rich.progress import Progress

from headroom_core.settings import Settings
from headroom_core.store.base import Store
from headroom_core.usage import catalogue
from headroom_core.usage.report import Report
from headroom_mitm.cli.common import Config, configured
from headroom_mitm.cli.stats import Form, present, report_options
from headroom_mitm.recordings import files
from headroom_mitm.recordings.replay import Played, play
from headroom_mitm.report.wording import ALREADY_SAVED, printable

NOTHING_FOUND = "No Claude Code or Codex transcripts were found. Name some, or see `headroom demo`."
MAX_WORKERS = 8
BYTES_PER_WORKER = 2 << 20
"""A worker takes about as long to start as to play this much."""
SESSIONS_AHEAD = 64
"""How many sessions may be waiting for an earlier one to end."""


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path), metavar="[PATH]...")
@report_options
@configured
def estimate(config: Config, paths: Sequence[Path], since: float, form: Form) -> None:
    """Work out, offline, where your money went and what Headroom would have saved.

    A PATH is a Claude Code or Codex transcript, a folder of them, or a file of mitmproxy flows. By default, both
    clients' own folders are read. Use --set to see what another setting would save.
    """
    sessions = files.sessions_in(paths or files.client_folders())
    if not sessions:
        raise click.ClickException(NOTHING_FOUND)
    report = Report(config.settings.prices, estimated=True, since=since)
    store = config.store
    counted: set[str] = set()
    failures: list[str] = []
    for played in _play_all(sessions, config.settings, since):
        _add(report, played, counted, store)
        failures += map(printable, played.failures)
    if failures and not counted:
        raise click.ClickException("\n".join(failures))
    for failure in failures:
        click.echo(f"Warning: {failure}", err=True)
    present(report, form)


def _add(report: Report, played: Played, counted: set[str], own_store: Store) -> None:
    """Add a session's requests, except the copies of those that have been `counted`."""
    # The usage of a conversation that did go through Headroom is already net of its saving.
    proxied = {played.anchors[anchor] for anchor in own_store.get(played.anchors)}
    counted.update(played.passed_over)
    report.has_earlier |= bool(played.passed_over)
    for key, name, simulated in played.requests:
        if key in counted:
            continue
        counted.add(key)
        if simulated.edited.at < report.since:
            report.has_earlier = True
        elif simulated.edited.conversation not in proxied:
            report.add_simulated(simulated, name)
        elif simulated.recorded:
            report.skipped[ALREADY_SAVED] += 1


def _play_all(sessions: Sequence[Sequence[Path]], settings: Settings, since: float) -> Iterator[Played]:
    """What came of each session, in order, with a progress bar on a terminal."""
    sizes = [sum(path.stat().st_size for path in session) for session in sessions]
    workers = min(_cores(), MAX_WORKERS, len(sessions), sum(sizes) // BYTES_PER_WORKER)
    results: Iterator[Played] = (play(session, settings, since) for session in sessions)
    if workers > 1:
        results = _in_workers(workers, sessions, settings, since)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task(f"Replaying {len(sessions):,} sessions", total=sum(sizes))
        for played, size in zip(results, sizes, strict=True):
            progress.advance(bar, size)
            yield played


def _in_workers(workers: int, sessions: Sequence[Sequence[Path]], settings: Settings, since: float) -> Iterator[Played]:
    catalogue.load()  # Here, or else each worker would make the table.
    ahead: deque[Future[Played]] = deque()
    with tempfile.TemporaryDirectory() as scratch:
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (scratch,))
        try:
            for session in sessions:
                ahead.append(pool.submit(play, session, settings, since))
                if len(ahead) > SESSIONS_AHEAD:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _start_worker(scratch: str) -> None:
    """On Ctrl-C a worker ends at once and in silence, and the parent deletes its store, which holds tool output."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    tempfile.tempdir = scratch


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
