"""Where the options' values come from. Each of these wins over those before it:

the default, Headroom's `config.toml`, mitmproxy's `config.yaml`, a `HEADROOM_*` variable, and `--set`.
"""

import functools
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import click
import msgspec

from headroom_core import open_store
from headroom_core.settings import Settings
from headroom_core.store.base import Store
from headroom_core.store.paths import config_folder
from headroom_mitm import hosts, options
from headroom_mitm.hosts import Host
from headroom_mitm.options import OPTIONS, PREFIX, BadOption, UserFiles

DEFAULT = "default"
COMMAND_LINE = "--set"


class Choice(NamedTuple):
    """An option's value, and where it was set."""

    value: Any
    source: str | Path
    """A file, a variable's name, `DEFAULT` or `COMMAND_LINE`."""


@dataclass
class Config:
    """The options of one `headroom` command."""

    choices: dict[str, Choice]
    """Every option of ours, without the prefix."""
    mitmproxy_options: list[str]
    """The `--set` arguments that are mitmproxy's own."""

    @functools.cached_property
    def values(self) -> dict[str, Any]:
        return {name: choice.value for name, choice in self.choices.items()}

    @functools.cached_property
    def files(self) -> UserFiles:
        return UserFiles.read()

    @functools.cached_property
    def settings(self) -> Settings:
        return options.settings_of(self.values, self.files)

    @functools.cached_property
    def hosts(self) -> list[Host]:
        return hosts.decrypted(self.values["hosts"])

    @functools.cached_property
    def store(self) -> Store:
        """The store, which is closed when the command ends."""
        store = open_store(self.values["store"])
        click.get_current_context().call_on_close(store.close)
        store.check()
        return store

    @property
    def login(self) -> str:
        """The proxy's USER:PASSWORD, if `proxyauth` has that form and names no file or server."""
        value = dict(each.partition("=")[::2] for each in self.mitmproxy_options).get("proxyauth", "")
        if value.count(":") != 1 or value.startswith("@"):
            return ""
        return value

    def outside_files(self) -> dict[str, Any]:
        """The values from variables and `--set`, which another process would not find by itself."""
        return {
            name: value
            for name, (value, source) in self.choices.items()
            if source != DEFAULT and not isinstance(source, Path)
        }


def own_file() -> Path:
    return config_folder() / "config.toml"


def mitmproxy_files() -> list[Path]:
    return [Path.home() / ".mitmproxy" / name for name in ("config.yaml", "config.yml")]


def load(assigned: Sequence[str] = (), environment: Mapping[str, str] = os.environ) -> Config:
    """Read every source. `assigned` holds the `--set` arguments."""
    choices = defaults() | in_own_file()
    theirs = [assignment for assignment in assigned if not assignment.startswith(PREFIX)]
    password = []
    for path in filter(Path.exists, mitmproxy_files()):
        table = options.parsed(path, _yaml)
        choices |= _choices({key: value for key, value in table.items() if key.startswith(PREFIX)}, path)
        # The file's other options are for plain mitmproxy, but a password should not have to be on a command line.
        if isinstance(table.get("proxyauth"), str):
            password = [f"proxyauth={table['proxyauth']}"]
    choices |= in_variables(environment)
    choices |= _on_command_line(assigned)
    config = Config(choices, password + theirs)
    options.check(config.values)
    return config


def defaults() -> dict[str, Choice]:
    return {name: Choice(option.default, DEFAULT) for name, option in OPTIONS.items()}


def in_own_file() -> dict[str, Choice]:
    """The options in `config.toml`, where the prefix may be left out."""
    return _choices(options.parsed(own_file(), tomllib.loads), own_file())


def in_variables(environment: Mapping[str, str]) -> dict[str, Choice]:
    """The options in `HEADROOM_*` variables. An empty variable counts as unset."""
    choices: dict[str, Choice] = {}
    for name in OPTIONS:
        variable = (PREFIX + name).upper()
        if environment.get(variable):
            choices |= _choices({name: environment[variable]}, variable)
    return choices


def misspelt_variables(environment: Mapping[str, str]) -> list[str]:
    """A warning for each variable that is nearly an option. It is no error, since another program may own it."""
    warnings = []
    for variable in environment:
        if not variable.startswith(PREFIX.upper()) or variable.lower().removeprefix(PREFIX) in OPTIONS:
            continue
        if meant := options.closest(variable):
            warnings.append(f"{variable} is no option, and is ignored. Did you mean {(PREFIX + meant).upper()}?")
    return warnings


def _on_command_line(assigned: Sequence[str]) -> dict[str, Choice]:
    table: dict[str, str] = {}
    for assignment in assigned:
        key, equals, text = assignment.partition("=")
        if key in OPTIONS:
            raise options.unknown(key)
        if not key.startswith(PREFIX):
            continue
        if not equals:
            text = "true"
        option = OPTIONS.get(key.removeprefix(PREFIX))
        if option and option.is_list and key in table:
            text = f"{table[key]},{text}"
        table[key] = text
    return _choices(table, COMMAND_LINE)


def _choices(table: Mapping[str, Any], source: str | Path) -> dict[str, Choice]:
    choices = {}
    for key, given in table.items():
        name = key.removeprefix(PREFIX)
        try:
            if name not in OPTIONS:
                raise options.unknown(key)
            choices[name] = Choice(options.converted(name, given), source)
        except BadOption as error:
            if source == COMMAND_LINE:
                raise
            raise BadOption(f"{source}: {error}") from None
    return choices


def _yaml(text: str) -> dict[str, Any]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return msgspec.convert(YAML(typ="safe", pure=True).load(text) or {}, dict[str, Any])
    except YAMLError as error:  # Its message quotes the line, which may hold a password.
        if mark := getattr(error, "problem_mark", None):
            raise ValueError(f"it is not valid YAML at line {mark.line + 1}") from None
        raise ValueError("it is not valid YAML") from None
