"""`headroom user add|list|revoke`."""

from urllib.parse import urlsplit

import click

from headroom_core.conversation import pauses
from headroom_core.store import users
from headroom_core.store.base import Store
from headroom_mitm.cli.common import Config, configured
from headroom_mitm.report.wording import printable
from headroom_mitm.team import instructions, tokens


def _name(text: str) -> str:
    if not tokens.NAME.fullmatch(text):
        raise ValueError("give up to 64 letters, digits and . _ @ + -, starting with a letter or a digit.")
    return text


def _url(text: str) -> str:
    url = urlsplit(text)
    if url.scheme != "https" or not url.hostname or not instructions.PLAIN_URL.fullmatch(text):
        raise ValueError("give the gateway's address, such as https://headroom.example.com.")
    return text.rstrip("/")


def _warn_unless_copied(store: Store, name: str) -> None:
    if not tokens.wait_for_replica(store, name):
        click.echo(
            "No Redis replica has acknowledged this, so a failover could undo it. "
            "Once Redis is healthy, check with `headroom user list`.",
            err=True,
        )


@click.group()
def user() -> None:
    """Add, list and revoke the users of a gateway. Give these commands the gateway's store."""


@user.command()
@click.argument("name", type=_name)
@click.option("--url", required=True, type=_url, metavar="URL", help="Where members reach the gateway.")
@configured
def add(config: Config, name: str, url: str) -> None:
    """Print a new token, and the settings that it goes into. A user who was revoked finds their data again."""
    store = config.store
    users.enrol(store, name)
    token = tokens.issue(store, name)
    if not token:
        raise click.ClickException(f"{name} has a token. To replace it, first run: headroom user revoke {name}")
    pauses.join(store, name)
    click.echo(instructions.for_member(url, token))
    _warn_unless_copied(store, name)


@user.command("list")
@configured
def list_users(config: Config) -> None:
    """Print each user, and whether they have a token."""
    with_token = tokens.hashes(config.store)
    everyone = users.names(config.store)
    width = max(map(len, everyone), default=0)
    for name in everyone:
        click.echo(f"{printable(name):{width}}  {'active' if name in with_token else 'no token'}")
    if not everyone:
        click.echo("There are no users. Add one with `headroom user add`.", err=True)


@user.command()
@click.argument("name")
@configured
def revoke(config: Config, name: str) -> None:
    """End a user's token on every replica, open connections included. Their data stays: see `purge --user`."""
    if name not in tokens.hashes(config.store):
        raise click.ClickException(f"No user {name!r} has a token. See `headroom user list`.")
    tokens.revoke(config.store, name)
    pauses.begin(users.of_user(config.store, name))  # That ends the refreshes that are waiting.
    click.echo(f"Revoked {name}.")
    _warn_unless_copied(config.store, name)
