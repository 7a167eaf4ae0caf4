"""The `headroom_*` options, declared once for mitmproxy and for the `headroom` command. Imports no mitmproxy."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from headroom_core.settings import Settings
from headroom_core.store.paths import config_folder
from headroom_core.usage.prices import Price, load_prices, parse_prices
from headroom_mitm import hosts

PREFIX = "headroom_"


class BadOption(Exception):
    """Something that the user set cannot be used. The message says what, in a sentence or two."""


class Option(NamedTuple):
    default: Any
    help: str
    choices: Sequence[str] | None = None

    @property
    def is_list(self) -> bool:
        return isinstance(self.default, tuple)

    @property
    def type(self) -> Any:
        if self.is_list:
            return Sequence[str]
        return type(self.default)


REQUEST_OPTIONS = {each.name: Option(each.default, **each.metadata) for each in fields(Settings) if each.metadata}
"""The core's options. They can differ between the commands that share a proxy."""
PROXY_OPTIONS = {
    "hosts": Option((), "More hosts to decrypt: HOST, HOST:PORT, *.DOMAIN or a base URL."),
    "store": Option("", "A sqlite:// or Redis URL, or @FILE that holds one. By default, SQLite in the state folder."),
    "store_mb": Option(1024, "Size beyond which the store drops the conversations that were used least recently."),
    "metrics_port": Option(0, "Serve Prometheus metrics on this port."),
    "metrics_host": Option("127.0.0.1", "The address that metrics are served on. They need no password."),
    "metrics_by_user": Option(False, "Label the metrics with each user's name."),
    "max_flows": Option(200, "How many flows mitmweb keeps."),
}
"""The options that hold for a whole proxy."""
OPTIONS = REQUEST_OPTIONS | PROXY_OPTIONS

_SEPARATOR = re.compile(r",(?![^()]*\))")
"""A comma, unless it is between brackets, as in `Bash(cut -d, *)`."""
_TYPE_NAMES = {int: "a whole number", bool: "true or false", str: "text", Sequence[str]: "text, or a list of texts"}


@dataclass(frozen=True)
class UserFiles:
    """The prices and recommendations in the configuration folder."""

    prices: Mapping[str, Price]
    gentler: frozenset[tuple[str, str, str]]

    @classmethod
    def read(cls) -> "UserFiles":
        from headroom_core.usage import learning  # `headroom run` has no time for it.

        prices = parsed(config_folder() / "prices.toml", parse_prices)
        return cls({**load_prices(), **prices}, parsed(recommendations_path(), learning.parse_recommendations))


def recommendations_path() -> Path:
    return config_folder() / "recommendations.toml"


def converted(name: str, given: Any) -> Any:
    """An option's value, from text or from what a file holds. A list may be given as text with commas."""
    option = OPTIONS[name]
    try:
        if not option.is_list:
            return msgspec.convert(given, option.type, strict=False)
        if isinstance(given, str):
            given = [given]
        entries = [entry for text in msgspec.convert(given, list[str]) for entry in _SEPARATOR.split(text)]
    except msgspec.ValidationError:
        raise BadOption(f"{PREFIX}{name} should be {_TYPE_NAMES[option.type]}.") from None
    return [entry.strip() for entry in entries if entry.strip()]


def spelt(value: object) -> str:
    """A value as it would be written after `--set NAME=`."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return ",".join(value)
    return str(value)


def check(values: Mapping[str, Any]) -> None:
    """Raise `BadOption` for a value that is out of range. `values` has every option, without the prefix."""
    for name, option in OPTIONS.items():
        if option.choices and values[name] not in option.choices:
            raise BadOption(f"{PREFIX}{name} should be one of: {', '.join(option.choices)}.")
        if option.type is int and values[name] < 0:
            raise BadOption(f"{PREFIX}{name} should not be negative.")
    if not values["store_mb"]:
        raise BadOption(f"{PREFIX}store_mb should be at least 1.")
    if values["metrics_port"] > 65_535:
        raise BadOption(f"{PREFIX}metrics_port should be a port number.")
    if not all(map(hosts.parse, values["hosts"])):
        raise BadOption(f"Each of {PREFIX}hosts should look like HOST, HOST:PORT, *.DOMAIN or a base URL.")
    project_named(values["project"])
    for rule in values["exclude"]:
        _check_exclusion(rule)


def _check_exclusion(rule: str) -> None:
    from headroom_core.compress import exclusions  # `headroom run` has no time for it unless there are rules.

    try:
        exclusions.parse(rule)
    except ValueError as error:
        raise BadOption(f"{PREFIX}exclude: {error}") from None


def closest(key: str) -> str | None:
    """The option, without the prefix, that a misspelt key most likely means."""
    import difflib

    matches = difflib.get_close_matches(key.lower().removeprefix(PREFIX), OPTIONS, n=1, cutoff=0.75)
    return next(iter(matches), None)


def unknown(key: str) -> BadOption:
    """The error for a key that is no option."""
    if meant := closest(key):
        return BadOption(f"There is no option {key}. Did you mean {PREFIX}{meant}?")
    return BadOption(f"There is no option {key}. Headroom has: {', '.join(PREFIX + name for name in OPTIONS)}.")


def project_named(text: str) -> str:
    """A project's name or folder. `.`, `../shop` or `~/shop` is made absolute, as it would pass for a name."""
    if not text.startswith((".", "~")):
        return text
    folder = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own raises for an unknown user)
    if not folder.is_dir():
        raise BadOption(f"There is no folder {text} to take as the project.")
    return str(folder.absolute())


def request_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values of the core's options, in a form that does not depend on the current folder."""
    return {name: values[name] for name in REQUEST_OPTIONS} | {"project": project_named(values["project"])}


def settings_of(values: Mapping[str, Any], files: UserFiles) -> Settings:
    return Settings(**request_values(values), prices=files.prices, gentler=files.gentler)


def parsed[T](path: Path, parse: Callable[[str], T]) -> T:
    """What `parse` makes of one of the user's files. A file that is absent counts as empty."""
    try:
        if not path.exists():
            return parse("")
        return parse(path.read_text("utf-8-sig"))
    except OSError as error:
        raise BadOption(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadOption(f"{path} cannot be read: it is not UTF-8.") from None
    except ValueError as error:
        raise BadOption(f"{path} cannot be read: {error}.") from None
