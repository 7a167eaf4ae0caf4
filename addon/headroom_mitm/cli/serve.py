"""`headroom serve`: a proxy in the foreground."""

import click

from headroom_mitm.cli.common import Config, configured
from headroom_mitm.launch.processes import is_listening
from headroom_mitm.launch.record import SERVE_PORT


@click.command()
@click.option("--port", "-p", type=click.IntRange(1, 65_535), default=SERVE_PORT, show_default=True)
@click.option("--web", is_flag=True, help="Also serve mitmweb, to look at each flow.")
@configured
def serve(config: Config, port: int, web: bool) -> None:
    """Run a proxy until it is stopped. Send a shell through it with `eval "$(headroom env)"`."""
    from headroom_mitm.launch import proxy

    if is_listening(port):  # mitmproxy's own message would suggest options that this command lacks.
        raise click.ClickException(f"Port {port} is in use. Choose another with --port.")
    proxy.serve(config, port, web=web)
