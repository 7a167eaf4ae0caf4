"""`estimate`: recorded conversations, played through the engine with a store that is thrown away."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import click
from msgspec import structs
from rich.console import Console
from rich.progress import Progress

from headroom_core.conversation.lineage import call_anchors
from headroom_core.engine import Engine
from headroom_core.exchange import Ending, Exchange
from headroom_core.settings import Settings
from headroom_core.store.base import Store
from headroom_core.store.sqlite import SqliteStore
from headroom_core.usage.manifest import Manifest
from headroom_core.usage.report import Report
from headroom_core.wire import route_of, wire_for
from headroom_mitm.cli.common import Config, configured
from headroom_mitm.cli.stats import present, report_options
from headroom_mitm.recordings import BadRecording, Recorded, read

NOTHING_FOUND = "No Claude Code or Codex transcripts were found. Name some, or see `headroom demo`."
ALREADY_SAVED = "whole request: it did go through Headroom, so see `headroom stats`"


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
    settings = replace(config.settings, stabilise=False, deep_edits=False, trim=False, memory="off", paused=False)
    report, failures = Report(settings.prices, estimated=True), []
    console = Console(stderr=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(SqliteStore(Path(folder) / "store.db")) as store,
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        replay = _Replay(Engine(store), settings, config.store, report)
        for file in progress.track(files, description="Replaying"):
            try:
                replay.play(file)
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


class _Replay:
    def __init__(self, engine: Engine, settings: Settings, own_store: Store, report: Report) -> None:
        self._engine, self._own_store, self._report = engine, own_store, report
        self._settings = settings
        self._billed: set[str] = set()

    def play(self, file: Path) -> None:
        manifests: list[Manifest] = []
        conversations: dict[str, str] = {}  # By their anchors.
        try:
            for recorded in read(file):
                if not (exchange := self._exchange(recorded)):
                    continue
                manifest, calls = (
                    exchange.manifest,
                    exchange.outgoing.admitted.request.history.live.calls if exchange.outgoing else (),
                )
                conversations |= dict.fromkeys(call_anchors(calls), manifest.conversation)
                if recorded.id not in self._billed:  # A fork's transcript begins with a copy of its parent's.
                    self._billed.add(recorded.id)
                    manifests.append(structs.replace(manifest, at=recorded.at))
        finally:
            proxied = {conversations[anchor] for anchor in self._own_store.get(conversations)}
            self._count(manifests, proxied, file.stem)

    def _exchange(self, recorded: Recorded) -> Exchange | None:
        route = route_of(recorded.path)
        if not (wire := wire_for(route)):
            return None
        exchange = self._engine.prepare(wire, route, recorded.headers, recorded.body, self._settings)
        if exchange.response:
            recorded.replay_to(exchange.response)
        return self._engine.finish(exchange, Ending(200))

    def _count(self, manifests: Iterable[Manifest], proxied: set[str], name: str) -> None:
        """The usage of a conversation that did go through Headroom is already net of its saving."""
        for manifest in manifests:
            if manifest.conversation in proxied:
                self._report.skipped[ALREADY_SAVED] += 1
            else:
                self._report.add(structs.replace(manifest, conversation=name))
