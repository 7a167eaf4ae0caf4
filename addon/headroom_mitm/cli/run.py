"""`headroom run`: one command through the background proxy. It edits no shell profile, client's file or trust store."""

import shlex
from collections.abc import Iterable

import click
import msgspec

from headroom_mitm import options
from headroom_mitm.cli import findings
from headroom_mitm.cli.common import Config, configured, tell
from headroom_mitm.cli.findings import Finding
from headroom_mitm.clients import Client
from headroom_mitm.launch import background, child
from headroom_mitm.launch.command import Launch
from headroom_mitm.launch.instances import Address, Instance, Spec
from headroom_mitm.launch.runs import Run, Summary


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@configured
def run(config: Config, command: tuple[str, ...]) -> None:
    """Run COMMAND through the background proxy, which is started if need be and stays when COMMAND has ended."""
    launch = Launch.of(command)
    client = launch.client
    values = options.request_values(config.values)
    instance, proxy, this_run = background.join(Spec.of(config, launch.network), values)
    address = instance.read(Address)
    assert address
    _tell_all(findings.detours(launch, config.hosts))
    if launch.uses_daemon:
        _tell_all(findings.bypassing_daemons(client))
    arguments, environment = launch.through(address.url(this_run.user), proxy, this_run.client_settings)
    with background.watching(instance):
        status = child.run(arguments, environment)
    _sum_up(instance, this_run, client, command[0])
    child.exit_like(status)


def _sum_up(instance: Instance, this_run: Run, client: Client | None, program: str) -> None:
    answer = instance.ask("summary", this_run.user)
    summary = msgspec.json.decode(answer or b"null", type=Summary | None)
    if not summary:
        tell("The proxy was stopped. `headroom stats` shows what was saved.")
        return
    for warning in summary.warnings:
        tell(warning)
    if summary.warnings:
        tell(f"More is in {instance.log}.")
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
