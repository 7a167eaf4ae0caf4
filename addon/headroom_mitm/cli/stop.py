"""`headroom stop`: stop the proxies, and name what is left pointing at them."""

import click

from headroom_mitm.launch import background, processes, record, runs
from headroom_mitm.launch.record import ProxyRecord
from headroom_mitm.standby import locks


@click.command()
def stop() -> None:
    """Stop every proxy that `run` or `serve` started. An installed one stops editing, and passes traffic through."""
    serving = record.serving()
    for note, running in serving.items():
        processes.end(running.pid, lambda note=note: not locks.is_held(note))  # type: ignore[misc]
        click.echo(f"Stopped the proxy on port {running.port}.")
    found = record.load()
    if found and background.is_running():
        with background.changing():
            _stop_background(found)
    elif not serving:
        click.echo("No proxy is running.")


def _stop_background(found: ProxyRecord) -> None:
    if found.profiles:
        background.ask(found, "stop", object)
        click.echo(
            f"Stopped editing. Port {found.port} passes the installed clients' traffic through until the next login."
        )
        click.echo("A conversation that goes on now costs one cache rewrite, which `headroom pause` avoids.")
        click.echo("`headroom install` starts it again, and `headroom uninstall` takes the clients' settings back.")
        return
    users = processes.users(found)
    background.stop()
    runs.release_clients()
    click.echo(f"Stopped the proxy on port {found.port}. Close any shell in which you evaluated `headroom env`.")
    if users:
        click.echo("These still point at it, and cannot connect until it is back or they are restarted:")
    for process in users:
        click.echo(f"  {process.with_advice()}")
