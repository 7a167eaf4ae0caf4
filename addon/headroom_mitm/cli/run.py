"""`headroom run`: one command through the background proxy. It edits no shell profile, client's file or trust store."""

import shlex
from collections.abc import Iterable

import click

from headroom_mitm import files
from headroom_mitm.cli import findings
from headroom_mitm.cli.common import Config, configured, tell
from headroom_mitm.cli.findings import Finding
from headroom_mitm.clients import KnownClient
from headroom_mitm.launch import background, child, record
from headroom_mitm.launch.command import Launch
from headroom_mitm.launch.record import ProxyRecord
from headroom_mitm.launch.runs import Run, Summary


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@configured
def run(config: Config, command: tuple[str, ...]) -> None:
    """Run COMMAND through the background proxy, which is started if need be and stays when COMMAND has ended."""
    launch = Launch.of(command)
    client = launch.client
    try:
        findings.check_trust(launch)
        found, this_run, arguments, environment = background.join(config, launch)
        _tell_once(launch)
    except (OSError, background.CannotEdit) as error:
        tell(f"{str(error).rstrip('.')}. The command runs without this run's proxy, options and summary.")
        child.exit_like(child.run([launch.program, *command[1:]], launch.shell))
    _tell_all(findings.detours(launch, config.hosts))
    if launch.uses_daemon:
        _tell_all(findings.bypassing_daemons(client))
    with background.watching(found, tell):
        status = child.run(arguments, environment)
    _sum_up(found, this_run, client, command[0])
    child.exit_like(status)


def _tell_once(launch: Launch) -> None:
    if not launch.client or not launch.settings:
        return
    told = files.private_folder() / f"told-{launch.client.command}"
    if not told.exists() and (notice := launch.settings.notice(launch.start, launch.network)):
        tell(notice)
        told.touch()


def _sum_up(found: ProxyRecord, this_run: Run, client: KnownClient | None, program: str) -> None:
    summary = background.ask(found, "summary", Summary, this_run.user)
    if not summary:
        tell(f"The proxy on port {found.port} was stopped or lost. `headroom stats` shows what was saved.")
        return
    for warning in summary.warnings:
        tell(warning)
    if summary.warnings:
        tell(f"More is in {record.log_file()}.")
    if not client and not summary.requests:  # The command may be a script that starts a client.
        _tell_all(findings.bypassing_daemons())
    if not client or not summary.requests:
        tell(summary.savings)
        return
    resume = client.resume_arguments(summary.sessions)
    tell(f"{summary.savings} To resume: headroom run -- {shlex.quote(program)} {resume}")


def _tell_all(found: Iterable[Finding]) -> None:
    for subject, state, fix in found:
        tell(f"{subject}: {state} {fix}")
