"""`estimate`: what Headroom would have saved on the conversations that a user already has."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from headroom_core.store.base import Store
from headroom_core.usage import catalogue
from headroom_core.usage.report import Report
from headroom_mitm.advice import presentation
from headroom_mitm.advice.review import review
from headroom_mitm.cli.advise import NOTHING_FOUND, evidence_in
from headroom_mitm.cli.common import Config, configured
from headroom_mitm.cli.stats import ReportForm, present, report_options
from headroom_mitm.options import BadOption
from headroom_mitm.recordings import files
from headroom_mitm.recordings.replay import Played, play
from headroom_mitm.recordings.workers import SessionFiles, each_session
from headroom_mitm.report.wording import ALREADY_SAVED, printable

BYTES_PER_WORKER = 2 << 20
"""A worker takes about as long to start as to play this much."""


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path), metavar="[PATH]...")
@report_options
@configured
def estimate(config: Config, paths: Sequence[Path], since: float, form: ReportForm) -> None:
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
    catalogue.load()  # Here, or else each worker would make the table.
    work = partial(play, settings=config.settings, since=since)
    for played in each_session(work, sessions, "Replaying", BYTES_PER_WORKER):
        _add(report, played, counted, store)
        failures += map(printable, played.failures)
    if failures and not counted:
        raise click.ClickException("\n".join(failures))
    for failure in failures:
        click.echo(f"Warning: {failure}", err=True)
    present(report, form, () if form.as_json and not form.html else _advice(sessions, config, since))


def _advice(sessions: Sequence[SessionFiles], config: Config, since: float) -> list[str]:
    """The lines on what the clients' own settings would have saved in these sessions."""
    clients = evidence_in(sessions, config, since).habits.values()
    if not any(habits.timelines for habits in clients):
        return []
    try:
        return presentation.closing_lines(review(clients, config.settings))
    except BadOption as error:
        return [f"They could not be priced. {error}"]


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
