"""What each model costs. An unknown model has no price: it is never guessed from a similar name."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import Annotated

import msgspec

# What gateways and clouds put around a model's name: `us.anthropic.…-20250929-v1:0`, `…@20250929`, `openai/…`.
_DECORATION = re.compile(r".*/|^(\w+\.)*anthropic\.|[-@](\d{8}|\d{4}-\d\d-\d\d|latest)\b.*|-v\d+(:\d+)?$|\[.*")

type Amount = Annotated[float, msgspec.Meta(ge=0)]


class Price(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Dollars per million tokens; the two writes as multiples of `input`."""

    input: Amount
    read: Amount
    output: Amount
    write: Amount = 1.0
    write_long: Amount = 1.0
    binds_thinking: bool | None = None


class _File(msgspec.Struct, forbid_unknown_fields=True):
    models: dict[str, Price] = {}


def parse_prices(text: str) -> dict[str, Price]:
    return {_plain(name): price for name, price in msgspec.toml.decode(text, type=_File).models.items()}


@cache
def load_prices() -> Mapping[str, Price]:
    return parse_prices(files(__package__).joinpath("prices.toml").read_text("utf-8"))


def price_of(prices: Mapping[str, Price], model: str) -> Price | None:
    return prices.get(_plain(model))


def family_of(model: str) -> str:
    """The name without its version: `claude-opus`, `gpt-astra`."""
    return "-".join(word for word in _plain(model).split("-") if word.isalpha()) or _plain(model)


@lru_cache(256)
def _plain(model: str) -> str:
    return _DECORATION.sub("", model.lower()).replace(".", "-")
