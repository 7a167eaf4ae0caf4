"""`estimate`: recorded conversations, played through the engine with a store that is thrown away."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import click
from rich.console import Console
from rich.progress import Progress

from headroom_core.engine import Engine
from headroom_core.store.sqlite import SqliteStore
from headroom_core.usage.report import Report
from headroom_core.wire import route_of, wire_for
from headroom_mitm.cli.config import Config, configured
from headroom_mitm.cli.stats import present, report_options
from headroom_mitm.recordings import BadRecording, Recorded, read

NOTHING_FOUND = "No Claude Code or Codex transcripts were found. Name some, or see `headroom demo`."


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path), metavar="[PATH]...")
@report_options
@configured
def estimate(config: Config, paths: Sequence[Path], by: Sequence[str], as_json: bool, html: Path | None) -> None:
    """Work out, offline, what would have been saved.

    A PATH is a Claude Code or Codex transcript, a folder of them, or a file of mitmproxy flows. By default, both
    clients' own folders are read.
    """
    found = (sorted(path.rglob("*.jsonl")) if path.is_dir() else [path] for path in paths or _client_folders())
    if not (files := list(dict.fromkeys(file for each in found for file in each))):
        raise click.ClickException(NOTHING_FOUND)
    # Recorded usage cannot show what these would have done to the cache.
    settings = replace(config.settings, stabilise=False, deep_edits=False, memory="off", paused=False)
    report, billed, failures = Report(settings.prices, estimated=True), set[str](), []
    console = Console(stderr=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(SqliteStore(Path(folder) / "store.db")) as store,
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        engine = Engine(store, settings)
        for file in progress.track(files, description="Replaying"):
            try:
                _play(engine, read(file), report, billed)
            except BadRecording as error:
                failures.append(f"{file} {error}.")
    if failures and not report.total.requests:
        raise click.ClickException("\n".join(failures))
    for failure in failures:
        click.echo(f"Warning: {failure}", err=True)
    present(report, by, as_json, html)


def _client_folders() -> list[Path]:
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "projects"
    codex = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex") / "sessions"
    return [folder for folder in (claude, codex) if folder.is_dir()]


def _play(engine: Engine, recording: Iterable[Recorded], report: Report, billed: set[str]) -> None:
    for recorded in recording:
        route = route_of(recorded.path)
        if not (wire := wire_for(route)):
            continue
        exchange = engine.prepare(wire, route, recorded.headers, recorded.body)
        if exchange.response:
            recorded.replay_to(exchange.response)
        engine.finish(exchange, 200)
        # A fork's transcript begins with a copy of its parent's.
        if recorded.id not in billed:
            billed.add(recorded.id)
            exchange.manifest.at, exchange.manifest.conversation = recorded.at, recorded.conversation
            report.add(exchange.manifest)
