"""`headroom status`: the proxies that are running, and what points at them."""

import time

import click

from headroom_mitm.cli import findings
from headroom_mitm.launch import background, processes, record
from headroom_mitm.launch.client_settings.edits import INSTALLED
from headroom_mitm.launch.record import Running
from headroom_mitm.trust import variables


@click.command()
def status() -> None:
    """Show the proxies that are running, and what points at them. The exit status is 1 if none is."""
    found = record.load()
    editing = found and background.ask(found, "describe", Running)
    running = [*record.serving().values(), *([editing] if editing else [])]
    for each in running:
        since = time.strftime("%Y-%m-%d %H:%M", time.localtime(each.since))
        address = variables.proxy_url(each.host, each.port)
        click.echo(f"Headroom {each.version} is running at {address} (process {each.pid}, since {since}).")
    if editing and not editing.is_current:
        click.echo("  Headroom or its settings have changed since. It takes that up within a minute.")
    if found and background.is_running():
        click.echo(f"  Log: {record.log_file()}")
        for process in processes.users(found):
            click.echo(f"  Used by: {process}")
    elif not running:
        click.echo("No proxy is running. `headroom run` starts one.")
    if found and found.profiles:
        click.echo(f"Installed in: {', '.join(edit.path for edit in INSTALLED.made())}")
    for subject, state, fix in (*findings.health(), *findings.stranded()):
        if fix:
            click.echo(f"{subject} {state} {fix}")
    if not running:
        raise SystemExit(1)
