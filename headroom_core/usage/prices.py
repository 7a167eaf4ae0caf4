"""What each model costs: by the user's file, by our own few rows, or else by the genai-prices package.

An unknown model has no price: it is never guessed from a similar name.
"""

import math
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated

import msgspec

# What gateways and clouds put around a model's name: `us.anthropic.…-20250929-v1:0`, `…@20250929`, `openai/…`.
_DECORATION = re.compile(r".*/|^(\w+\.)*anthropic\.|[-@](\d{8}|\d{4}-\d\d-\d\d|latest)\b.*|-v\d+(:\d+)?$|\[.*")

type Amount = Annotated[float, msgspec.Meta(ge=0)]


class Price(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Dollars per million tokens. The two writes are multiples of `input`."""

    input: Amount
    read: Amount
    output: Amount
    write: Amount = 1.0
    write_long: Amount = 1.0
    above: Annotated[int, msgspec.Meta(ge=0)] = 0
    long_context: "Price | None" = None
    """The price of the whole of a request that has more than `above` input tokens."""
    binds_thinking: bool | None = None
    """Nothing reads this, but files that were written for version 0.1 may have it."""


type History = list[tuple[float, Price]]
"""A model's prices, each with the time from which it held, oldest first."""


class _File(msgspec.Struct, forbid_unknown_fields=True):
    models: dict[str, Price] = {}


def parse_prices(text: str) -> dict[str, Price]:
    """The prices in the text of a prices.toml. Raises `ValueError`."""
    return {plain_name(name): price for name, price in msgspec.toml.decode(text, type=_File).models.items()}


@cache
def load_prices() -> Mapping[str, Price]:
    """The prices that the package lacks."""
    return parse_prices(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def price_of(overrides: Mapping[str, Price], model: str, at: float = math.inf) -> Price | None:
    """A model's price at a time, by default its latest."""
    if price := overrides.get(plain_name(model)):
        return price
    return next((price for start, price in reversed(_history_of(model)) if start <= at), None)


def family_of(model: str) -> str:
    """A model's name without its version: `claude-opus`, `gpt-astra`."""
    name = plain_name(model)
    return "-".join(word for word in name.split("-") if word.isalpha()) or name


@lru_cache(256)
def plain_name(model: str) -> str:
    """A model's name without its date and its gateway, in one spelling."""
    return _DECORATION.sub("", model.lower()).replace(".", "-")


@lru_cache(256)
def _history_of(model: str) -> History:
    from headroom_core.usage import catalogue

    listed = catalogue.load()
    # A dated version may have a price of its own.
    entry = listed.get(model.lower()) or listed.get(plain_name(model))
    if entry is None:
        return []
    return msgspec.json.decode(entry, type=History)
