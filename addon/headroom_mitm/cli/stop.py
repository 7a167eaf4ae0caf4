"""`headroom stop`: stop the proxies, and name what is left pointing at them."""

import click

from headroom_mitm.launch import background, instances


@click.command()
def stop() -> None:
    """Stop every proxy that `run`, `serve` or `install` started, and name the clients that still point at one."""
    if not instances.running_now():
        click.echo("No proxy is running.")
        return
    with background.lock():
        for instance, running in instances.running_now():
            users = instance.users()
            was_pinned = instance.is_pinned()
            instance.stop()
            click.echo(f"Stopped the proxy on port {running.port}.")
            if users:
                click.echo("These still point at it, and cannot connect until it is back or they are restarted:")
            for process in users:
                click.echo(f"  {process.with_advice()}")
            if was_pinned:
                click.echo("A shell in which you evaluated `headroom env` still points at it. Open a new one.")
            if instance.is_installed:
                click.echo("Claude Code's and Codex's settings still name it, so neither can connect now.")
                click.echo("`headroom install` starts it again, and `headroom uninstall` takes those settings back.")
