"""`headroom gateway`: one replica of a team's gateway."""

from pathlib import Path

import click

from headroom_mitm.cli.common import Config, configured
from headroom_mitm.team import providers


@click.command()
@click.option(
    "--cert",
    required=True,
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="A PEM file with the gateway's certificate, its chain and its key.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on; 0.0.0.0 for all.")
@click.option("--port", "-p", type=click.IntRange(1, 65_535), default=8443, show_default=True)
@click.option(
    "--provider",
    "named",
    multiple=True,
    default=providers.DEFAULTS,
    metavar="NAME=URL",
    help="Send /NAME/ to this base URL. Repeat it for each. By default, anthropic and openai go to their own APIs.",
)
@click.option(
    "--drain",
    type=click.FloatRange(0),
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="How long requests in flight may take after SIGTERM.",
)
@click.option(
    "--conversations",
    type=click.IntRange(16),
    default=250,
    show_default=True,
    help="How many long conversations to keep in memory, at 2 MB each. Others cost more time.",
)
@configured
def gateway(
    config: Config, cert: Path, host: str, port: int, named: tuple[str, ...], drain: float, conversations: int
) -> None:
    """Serve a team at one base URL, over TLS. Let each member in with `headroom user add`."""
    from headroom_mitm.team.replica import Replica

    Replica(host, port, cert, providers.parse(named), drain, conversations).serve(config)
