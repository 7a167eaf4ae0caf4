"""`advise`: what the clients' own settings cost, and one command that puts it right."""

import gc
import json
from collections.abc import Sequence
from pathlib import Path

import click

from headroom_core.conversation import usage_records
from headroom_core.store.base import StoreError
from headroom_mitm.advice import applied, presentation, summary
from headroom_mitm.advice.evidence import Evidence
from headroom_mitm.advice.follow_up import follow_up_on
from headroom_mitm.advice.review import Review, review
from headroom_mitm.cli.common import Config, configured
from headroom_mitm.cli.period import period_options
from headroom_mitm.recordings import files
from headroom_mitm.recordings.workers import SessionFiles
from headroom_mitm.report.wording import counted, printable

NOTHING_FOUND = "No Claude Code or Codex transcripts were found. Name some, or see `headroom demo`."
NOTHING_PRICED = "The transcripts hold no request that has a price and is from this period."


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path), metavar="[PATH]...")
@click.option("--apply", "applies", is_flag=True, help="Show each change, and ask whether to make it.")
@click.option("--yes", "-y", is_flag=True, help="With --apply: make the changes that take away nothing you have used.")
@click.option("--undo", is_flag=True, help="Take back all that --apply has set.")
@period_options
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@configured
def advise(
    config: Config, paths: Sequence[Path], applies: bool, yes: bool, undo: bool, since: float, as_json: bool
) -> None:
    """Work out, offline, which of your clients' settings are worth changing, and what each would have saved.

    A PATH is a Claude Code or Codex transcript, or a folder of them. By default, both clients' own folders are read.
    """
    if applies + undo + as_json > 1:
        raise click.UsageError("Give only one of --apply, --undo and --json.")
    if yes and not (applies or undo):
        raise click.UsageError("--yes goes with --apply.")
    if undo:
        _undo()
        return
    gc.disable()  # The evidence is many objects, and no cycles.
    evidence = _gather(config, paths, since, applies)
    found = review(evidence.habits.values(), config.settings)
    if not paths:
        summary.keep(presentation.closing_lines(found))
    if applies:
        _apply(found, evidence, yes)
        return
    follow_ups = [follow_up_on(each, list(evidence.habits.values())) for each in applied.in_force()]
    if as_json:
        click.echo(json.dumps(presentation.as_json(found, evidence, follow_ups), indent=2))
    else:
        click.echo(presentation.as_text(found, evidence, follow_ups))


def evidence_in(sessions: Sequence[SessionFiles], config: Config, since: float) -> Evidence:
    """What these sessions show, with the proxy's records of them if its store can be read."""
    evidence = Evidence(config.settings.prices, since)
    try:
        evidence.add_records(usage_records.manifests(config.store, since))
    except StoreError as error:
        click.echo(f"Warning: the proxy's records are left out. {error}", err=True)
    evidence.add_transcripts(sessions)
    return evidence


def _gather(config: Config, paths: Sequence[Path], since: float, applies: bool) -> Evidence:
    sessions = files.sessions_in(paths or files.client_folders())
    if not sessions:
        raise click.ClickException(NOTHING_FOUND)
    evidence = evidence_in(sessions, config, since)
    if paths and applies:  # A setting holds for all sessions, so what any of them called has to stay.
        others = [session for session in files.sessions_in(files.client_folders()) if session not in sessions]
        evidence.add_transcripts(others, for_uses_only=True)
    for failure in evidence.failures:
        click.echo(f"Warning: {printable(failure)}", err=True)
    if not any(habits.timelines for habits in evidence.habits.values()):
        unpriced = "".join(f" {printable(model)} has no price." for model in evidence.unpriced)
        raise click.ClickException(NOTHING_PRICED + unpriced)
    return evidence


def _apply(found: Review, evidence: Evidence, yes: bool) -> None:
    if not found.advice:
        click.echo(presentation.NOTHING)
        return
    chosen = []
    for item in found.advice:
        click.echo(presentation.item_text(item, found))
        proposal = item.proposal
        is_safe = item.needs_no_asking and not evidence.failures  # What could not be read may have called on it.
        if not proposal.changes:
            click.echo("   This one is yours to make.")
        elif yes and not is_safe:
            click.echo("   Left as it is. To be asked about it, leave out --yes.")
        elif yes or click.confirm("   Apply it?", default=is_safe):
            chosen.append(proposal)
        click.echo()
    if not chosen:
        click.echo("Nothing was changed.")
        return
    changed = ", ".join(map(str, applied.apply(chosen, evidence.habits)))
    click.echo(f"Made {counted(len(chosen), 'change')}, in {changed}. New sessions will have them.")
    click.echo("`headroom advise` will show what they have done, and `headroom advise --undo` takes them back.")


def _undo() -> None:
    paths = applied.undo()
    for path in paths:
        click.echo(f"Took back the changes to {path}.")
    if not paths:
        click.echo("No advice has been applied.")
