"""What every subcommand shares: its options, and how its failures are told."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Concatenate

import click

from headroom_core.store import users
from headroom_core.store.base import Store, StoreError
from headroom_mitm.config import Config, load, misspelt_variables
from headroom_mitm.options import PREFIX, BadOption

__all__ = ["Config", "configured", "for_user", "for_users", "tell", "told_plainly"]


def configured[**P](command: Callable[Concatenate[Config, P], None]) -> Callable[..., None]:
    """Give a command the options `--set` and `--store`, and its `Config` as the first argument."""

    @click.option("--set", "assigned", multiple=True, metavar="NAME=VALUE", help="Set an option, as for mitmdump.")
    @click.option("--store", metavar="URL", help="Short for --set headroom_store=URL.")
    @functools.wraps(command)
    def wrapper(assigned: tuple[str, ...], store: str | None, *args: P.args, **kwargs: P.kwargs) -> None:
        if store:
            assigned += (f"{PREFIX}store={store}",)
        for warning in misspelt_variables(os.environ):
            tell(warning)
        with told_plainly():
            command(load(assigned), *args, **kwargs)

    return wrapper


def for_users[**P](command: Callable[Concatenate[Config, dict[str, Store], P], None]) -> Callable[..., None]:
    """Give a `configured` command `--user`, and as its second argument that user's store or everyone's, by name."""

    @click.option("--user", metavar="NAME", help="Only for this user of a team's proxy.")
    @functools.wraps(command)
    def wrapper(config: Config, user: str | None, *args: P.args, **kwargs: P.kwargs) -> None:
        stores = users.everyone(config.store) if user is None else {user: _store_of(config, user)}
        command(config, stores, *args, **kwargs)

    return wrapper


def for_user[**P](command: Callable[Concatenate[Config, Store, P], None]) -> Callable[..., None]:
    """Give a `configured` command `--user`, and as its second argument that user's store, or the single user's."""

    @click.option("--user", metavar="NAME", help="For this user of a team's proxy.")
    @functools.wraps(command)
    def wrapper(config: Config, user: str | None, *args: P.args, **kwargs: P.kwargs) -> None:
        store = config.store if user is None else _store_of(config, user)
        command(config, store, *args, **kwargs)

    return wrapper


def _store_of(config: Config, user: str) -> Store:
    if user not in users.names(config.store):
        raise BadOption(f"The store has no user {user!r}. See `headroom user list`.")
    return users.of_user(config.store, user)


@contextmanager
def told_plainly() -> Iterator[None]:
    """Turn the failures that a user can mend into one sentence."""
    try:
        yield
    except (BadOption, StoreError) as error:
        raise click.ClickException(str(error)) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise click.ClickException(f"{error.filename or 'Headroom'}: {error.strerror or error}.") from None


def tell(message: str) -> None:
    """Print a line on standard error under our name, so that it stands apart from a client's output."""
    click.echo(f"Headroom: {message}", err=True)
