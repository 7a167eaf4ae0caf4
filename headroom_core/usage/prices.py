"""What each model costs: by the user's file, by our own few rows, or else by the genai-prices package.

An unknown model has no price: it is never guessed from a similar name.
"""

import math
import re
from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Annotated

import msgspec

from headroom_core.wire.reply import Usage

# What gateways and clouds put around a model's name: `us.anthropic.…-20250929-v1:0`, `…@20250929`, `openai/…`.
_DECORATION = re.compile(r".*/|^(\w+\.)*anthropic\.|[-@](\d{8}|\d{4}-\d\d-\d\d|latest)\b.*|-v\d+(:\d+)?$|\[.*")

MILLION = 1_000_000
PLAN = "PLAN"
"""The key, among the models' prices, of a plan's weights: a price whose `input` is 1. Names are in lower case."""

type Amount = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Price(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True, omit_defaults=True):
    """Dollars per million tokens. The two writes are multiples of `input`, and the rates are dollars per token."""

    input: Amount
    read: Amount
    output: Amount
    write: Amount = 1.0
    write_long: Amount = 1.0
    above: Annotated[int, msgspec.Meta(ge=0)] = 0
    long_context: "Price | None" = None
    """The price of the whole of a request that has more than `above` input tokens."""
    fast: "Price | None" = None
    """The price in fast mode, which OpenAI also calls the priority tier."""
    binds_thinking: bool | None = None
    """Nothing reads this, but files that were written for version 0.1 may have it."""

    @cached_property
    def input_rate(self) -> float:
        return self.input / MILLION

    @cached_property
    def read_rate(self) -> float:
        return self.read / MILLION

    @cached_property
    def write_rate(self) -> float:
        return self.input_rate * self.write

    @cached_property
    def write_long_rate(self) -> float:
        return self.input_rate * self.write_long

    @cached_property
    def output_rate(self) -> float:
        return self.output / MILLION

    @cached_property
    def rates(self) -> tuple[float, ...]:
        """All five, in the order of the fields of `Usage`."""
        return self.input_rate, self.read_rate, self.write_rate, self.write_long_rate, self.output_rate

    def at_size(self, tokens: float) -> "Price":
        """The tier that a request with so many input tokens falls in."""
        if self.long_context and tokens > self.above:
            return self.long_context.at_size(tokens)
        return self

    def cost(self, usage: Usage) -> float:
        """What one request costs, in dollars, at the tier of its size."""
        return math.sumprod(msgspec.structs.astuple(usage), self.at_size(usage.input).rates)

    def weighed(self, weights: "Price") -> "Price":
        """This price, with reads and writes as a plan's limits weigh them against input."""
        return msgspec.structs.replace(
            self,
            read=self.input * weights.read,
            write=weights.write,
            write_long=weights.write,
            long_context=self.long_context and self.long_context.weighed(weights),
            fast=self.fast and self.fast.weighed(weights),
        )


TYPICAL = Price(input=1, read=0.1, output=5, write=1.25, write_long=2)
"""The usual proportions, for deciding about a model that has no price. No report shows dollars at it."""

type History = list[tuple[float, Price]]
"""A model's prices, each with the time from which it held, oldest first."""


class _Plan(msgspec.Struct, forbid_unknown_fields=True):
    """Providers publish no weights. These are from one outside fit of Claude Max accounts."""

    read: Amount = 0.01
    write: Amount = 1.0

    def as_price(self) -> Price:
        return Price(input=1, read=self.read, output=0, write=self.write)


class _File(msgspec.Struct, forbid_unknown_fields=True):
    models: dict[str, Price] = {}
    plan: _Plan | None = None


def parse_prices(text: str) -> dict[str, Price]:
    """The prices in the text of a prices.toml. Raises `ValueError`."""
    file = msgspec.toml.decode(text, type=_File)
    prices = {plain_name(name): price for name, price in file.models.items()}
    if file.plan:
        prices[PLAN] = file.plan.as_price()
    return prices


@cache
def load_prices() -> Mapping[str, Price]:
    """The prices that the package lacks."""
    return parse_prices(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def price_of(
    overrides: Mapping[str, Price], model: str, at: float = math.inf, *, fast: bool = False, plan: bool = False
) -> Price | None:
    """A model's list price at a time, by default its latest.

    With `fast` it is that of fast mode, if one is known. With `plan` it is at a plan's weights.
    """
    price = overrides.get(plain_name(model))
    if price is None:
        price = next((listed for start, listed in reversed(_history_of(model)) if start <= at), None)
    if price and fast:
        price = price.fast or price
    if price and plan:
        price = price.weighed(plan_weights(overrides))
    return price


def plan_weights(overrides: Mapping[str, Price]) -> Price:
    """How a plan's limits weigh a cache `read` and a `write` against uncached input."""
    return overrides.get(PLAN) or _Plan().as_price()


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
