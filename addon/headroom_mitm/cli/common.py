"""Options for a subcommand: the `headroom_*` ones in mitmproxy's own config.yaml, and then `--set`."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate

import click
import msgspec

from headroom_core.settings import Settings
from headroom_core.store import open_store
from headroom_core.store.base import Store, StoreError
from headroom_mitm import options
from headroom_mitm.hosts import Host
from headroom_mitm.options import OPTIONS, PREFIX, BadOption


@dataclass
class Config:
    values: dict[str, Any]
    """Every option of ours, without the prefix."""
    others: list[str]
    """`--set` arguments that are mitmproxy's own."""

    @functools.cached_property
    def settings(self) -> Settings:
        return options.settings_of(self.values, options.UserFiles.read())

    @functools.cached_property
    def hosts(self) -> list[Host]:
        return options.hosts_of(self.values)

    @functools.cached_property
    def store(self) -> Store:
        store = open_store(self.values["store"])
        click.get_current_context().call_on_close(store.close)
        store.check()
        return store

    @property
    def login(self) -> str:
        """The proxy's USER:PASSWORD, if `proxyauth` has that form and names no file or server."""
        value = dict(each.partition("=")[::2] for each in self.others).get("proxyauth", "")
        return value if value.count(":") == 1 and not value.startswith("@") else ""

    def for_mitmproxy(self) -> list[str]:
        listed = {name: value if OPTIONS[name].is_list else [value] for name, value in self.values.items()}
        ours = [f"{PREFIX}{name}={_spelt(each)}" for name, values in listed.items() for each in values]
        return ours + self.others


def configured[**P](command: Callable[Concatenate[Config, P], None]) -> Callable[..., None]:
    """Give a command its `Config`, and turn the failures that a user can mend into one sentence."""

    @click.option("--set", "assigned", multiple=True, metavar="NAME=VALUE", help="Set an option, as for mitmdump.")
    @click.option("--store", metavar="URL", help="Short for --set headroom_store=URL.")
    @functools.wraps(command)
    def wrapper(assigned: tuple[str, ...], store: str | None, *args: P.args, **kwargs: P.kwargs) -> None:
        try:
            command(load([*assigned, *([f"{PREFIX}store={store}"] if store else [])]), *args, **kwargs)
        except (BadOption, StoreError) as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(f"{error.filename or 'Headroom'}: {error.strerror or error}.") from None

    return wrapper


def load(assigned: Sequence[str]) -> Config:
    given: dict[str, list[str]] = defaultdict(list)
    for assignment in assigned:
        name, equals, text = assignment.partition("=")
        if name in OPTIONS:
            raise BadOption(f"There is no option {name}. Headroom's is {PREFIX}{name}.")
        given[name].append(text if equals else "true")
    values = {name: option.default for name, option in OPTIONS.items()}
    chosen = _in_config_file() | given
    for name, value in chosen.items():
        if name.startswith(PREFIX):
            values[name.removeprefix(PREFIX)] = _converted(name, value)
    options.check(values)
    # The file's other options are for plain mitmproxy, but a password should not have to be on a command line.
    password = [f"proxyauth={chosen['proxyauth']}"] if isinstance(chosen.get("proxyauth"), str) else []
    return Config(values, password + [assignment for assignment in assigned if not assignment.startswith(PREFIX)])


def _in_config_file() -> dict[str, Any]:
    paths = [Path.home() / ".mitmproxy" / name for name in ("config.yaml", "config.yml")]
    return {name: value for path in paths if path.exists() for name, value in options.parsed(path, _yaml).items()}


def _yaml(text: str) -> dict[str, Any]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return msgspec.convert(YAML(typ="safe", pure=True).load(text) or {}, dict[str, Any])
    except YAMLError as error:  # Its message quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"it is not valid YAML{f' at line {mark.line + 1}' if mark else ''}") from None


def _converted(name: str, value: Any) -> Any:
    if not (option := OPTIONS.get(name.removeprefix(PREFIX))):
        raise options.unknown(name)
    try:
        single = value[-1] if isinstance(value, list) and value and not option.is_list else value
        return msgspec.convert(single, option.type, strict=False)
    except msgspec.ValidationError:
        kind = {int: "a whole number", bool: "true or false", str: "text"}.get(option.type, "a list")
        raise BadOption(f"{name} should be {kind}.") from None


def _spelt(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
