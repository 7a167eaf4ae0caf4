"""`headroom status`: the proxies that are running, and what points at them."""

import time

import click

from headroom_mitm.cli import findings
from headroom_mitm.launch import instances
from headroom_mitm.launch.client_settings import edits
from headroom_mitm.launch.instances import SERVICE, Instance, Running
from headroom_mitm.trust import variables


@click.command()
def status() -> None:
    """Show the proxies that are running, and what points at them. The exit status is 1 if none is."""
    running = instances.running_now()
    for instance, record in running:
        _describe(instance, record)
    if not running:
        click.echo("No proxy is running. `headroom run` starts one.")
    if SERVICE.is_installed:
        click.echo(f"Installed in: {', '.join(edit.path for edit in edits.INSTALLED.made())}")
    if SERVICE.is_installed and not SERVICE.running():
        click.echo("Its service is not running, so those clients cannot connect. `headroom install` starts it.")
    for subject, state, fix in findings.stranded():
        click.echo(f"{subject} {state} {fix}")
    if not running:
        raise SystemExit(1)


def _describe(instance: Instance, record: Running) -> None:
    since = time.strftime("%Y-%m-%d %H:%M", time.localtime(record.since))
    address = variables.proxy_url(record.host, record.port)
    click.echo(f"Headroom {record.version} is running at {address} (process {record.process.pid}, since {since}).")
    if instance.is_background:
        click.echo(f"  Log: {instance.log}")
    if instance.is_background and record.stamp != instance.stamp():
        click.echo("  Headroom or its settings have changed since. The next `headroom run` brings it up to date.")
    for process in instance.users():
        click.echo(f"  Used by: {process}")
