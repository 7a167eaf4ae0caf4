"""What every subcommand shares: its options, and how its failures are told."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Concatenate

import click

from headroom_core.store.base import StoreError
from headroom_mitm.config import Config, load, misspelt_variables
from headroom_mitm.options import PREFIX, BadOption

__all__ = ["Config", "configured", "tell", "told_plainly"]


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
