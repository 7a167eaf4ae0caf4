"""The `headroom_*` options, declared once for mitmproxy and for the `headroom` command. Imports no mitmproxy."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from headroom_core.settings import Settings
from headroom_core.store.paths import config_folder
from headroom_core.usage.learning import Key, parse_recommendations
from headroom_core.usage.prices import Price, load_prices, parse_prices
from headroom_mitm import hosts

PREFIX = "headroom_"


class BadOption(Exception):
    """The message is one sentence for the user."""


class Option(NamedTuple):
    default: Any
    help: str
    choices: Sequence[str] | None = None

    @property
    def is_list(self) -> bool:
        return isinstance(self.default, tuple)

    @property
    def type(self) -> Any:
        return Sequence[str] if self.is_list else type(self.default)


OPTIONS = {
    **{each.name: Option(each.default, **each.metadata) for each in fields(Settings) if each.metadata},
    "hosts": Option((), "More hosts to decrypt: HOST, HOST:PORT, *.DOMAIN or a base URL."),
    "store": Option("", "sqlite://PATH, redis://, rediss:// or unix://. By default, SQLite in the state folder."),
    "store_mb": Option(1024, "Size beyond which the store drops the conversations that were used least recently."),
    "metrics_port": Option(0, "Serve Prometheus metrics on this loopback port."),
    "max_flows": Option(200, "How many flows mitmweb keeps."),
}


@dataclass(frozen=True)
class UserFiles:
    """Read once, at start-up."""

    prices: Mapping[str, Price]
    gentler: frozenset[Key]

    @classmethod
    def read(cls) -> "UserFiles":
        prices = parsed(config_folder() / "prices.toml", parse_prices)
        return cls({**load_prices(), **prices}, parsed(recommendations_path(), parse_recommendations))


def recommendations_path() -> Path:
    return config_folder() / "recommendations.toml"


def check(values: Mapping[str, Any]) -> None:
    """`values` has every option, without the prefix."""
    for name, option in OPTIONS.items():
        if option.choices and values[name] not in option.choices:
            raise BadOption(f"{PREFIX}{name} should be one of: {', '.join(option.choices)}.")
        if option.type is int and values[name] < 0:
            raise BadOption(f"{PREFIX}{name} should not be negative.")
    if not values["store_mb"]:
        raise BadOption(f"{PREFIX}store_mb should be at least 1.")
    project_named(values["project"])
    if values["metrics_port"] > 65_535:
        raise BadOption(f"{PREFIX}metrics_port should be a port number.")
    try:
        hosts_of(values)
    except ValueError as error:
        raise BadOption(str(error)) from None


def unknown(name: str) -> BadOption:
    return BadOption(f"There is no option {name}. Headroom has: {', '.join(PREFIX + each for each in OPTIONS)}.")


def hosts_of(values: Mapping[str, Any]) -> list[hosts.Host]:
    return [*hosts.PROVIDERS, *map(hosts.parse, values["hosts"])]


def project_named(text: str) -> str:
    """A folder given as `.`, `../shop` or `~/shop` is made absolute, as otherwise it would pass for a name."""
    if not text.startswith((".", "~")):
        return text
    if not (folder := Path(os.path.expanduser(text))).is_dir():  # noqa: PTH111
        raise BadOption(f"There is no folder {text} to take as the project.")
    return str(folder.absolute())


def settings_of(values: Mapping[str, Any], files: UserFiles) -> Settings:
    chosen = {field.name: values[field.name] for field in fields(Settings) if field.name in OPTIONS}
    chosen["project"] = project_named(values["project"])
    return Settings(**chosen, prices=files.prices, gentler=files.gentler)


def parsed[T](path: Path, parse: Callable[[str], T]) -> T:
    """A file that is absent is empty."""
    try:
        return parse(path.read_text("utf-8-sig") if path.exists() else "")
    except OSError as error:
        raise BadOption(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadOption(f"{path} cannot be read: it is not UTF-8.") from None
    except ValueError as error:
        raise BadOption(f"{path} cannot be read: {error}.") from None
