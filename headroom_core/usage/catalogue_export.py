"""The data that is bundled with genai-prices, in our form. Run this module to renew the table that we ship."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time

import genai_prices
import msgspec
from genai_prices import types
from genai_prices.data_snapshot import get_snapshot
from msgspec.json import encode

from headroom_core.usage import catalogue
from headroom_core.usage.prices import History, Price, plain_name

LONG_WRITES = {"openai": 2.5}
"""What the package lacks: the price of a 12-hour write, as a multiple of that of input."""
FAST_MODE = {"speed": "fast", "service_tier": "priority"}
EPOCH = date(1970, 1, 1)


def document() -> bytes:
    """The table as JSON, one model to a line."""
    models = [b"%b: %b" % (encode(name), encode(history)) for name, history in sorted(table().items())]
    source = encode(f"genai-prices {genai_prices.__version__}, https://github.com/pydantic/genai-prices, MIT licence")
    digest = encode(catalogue.installed_digest())
    return b'{"source": %b, "digest": %b, "models": {\n%b\n}}\n' % (source, digest, b",\n".join(models))


def table() -> dict[str, History]:
    """The prices of each model at its maker, under every name that the package spells out."""
    snapshot = get_snapshot()
    models = [model for provider in snapshot.providers for model in provider.models]
    names = {name.lower() for model in models for name in (model.id, *_names_in(model.match))}
    found: dict[str, History] = {}
    for name in sorted(names, key=lambda name: (len(name), name)):
        with suppress(LookupError):  # Only resellers have it.
            found[name] = _history(*snapshot.find_provider_model(name, None, _maker_of(name), None))
    for name in list(found):
        if "/" not in name:
            found.setdefault(plain_name(name), found[name])
    return found


def _maker_of(name: str) -> str | None:
    """The maker of a model, where the package does not tell it from the name."""
    return "openai" if name.startswith("codex-") else None


def _names_in(clause: types.MatchLogic) -> Iterator[str]:
    match clause:
        case types.ClauseOr(or_=clauses):
            for each in clauses:
                yield from _names_in(each)
        case types.ClauseEquals(name) | types.ClauseStartsWith(name) | types.ClauseContains(name):
            yield name


def _history(provider: types.Provider, model: types.ModelInfo) -> History:
    constraints = [each.constraint for each in model.price_variants or () if each.when.items() <= FAST_MODE.items()]
    if isinstance(model.prices, list):
        constraints += [each.constraint for each in model.prices]
    days = {EPOCH} | {each.start_date for each in constraints if isinstance(each, types.StartDateConstraint)}
    history = []
    for day in sorted(days):
        noon = datetime.combine(day, time(12), UTC)  # By its price, off-peak discounts are left out.
        listed = model.get_prices(noon)
        if not listed.input_mtok:
            continue
        price = _tiered(provider, listed)
        fast = _tiered(provider, model.get_prices(noon, FAST_MODE))
        if fast != price:
            price = msgspec.structs.replace(price, fast=fast)
        history.append((datetime.combine(day, time(0), UTC).timestamp(), price))
    return history


def _tiered(provider: types.Provider, listed: types.ModelPrice, tokens: int = 0) -> Price:
    """The price of a request of so many tokens, with the tiers above it."""
    price = _flat(provider, listed, tokens)
    tiers = listed.input_mtok.tiers if isinstance(listed.input_mtok, types.TieredPrices) else []
    above = min((tier.start for tier in tiers if tier.start >= tokens), default=None)
    if above is None:
        return price
    return msgspec.structs.replace(price, above=above, long_context=_tiered(provider, listed, above + 1))


def _flat(provider: types.Provider, listed: types.ModelPrice, tokens: int) -> Price:
    def amount(name: str, default: float) -> float:
        value = getattr(listed, f"{name}_mtok")
        if isinstance(value, types.TieredPrices):
            value = [value.base, *(tier.price for tier in value.tiers if tokens > tier.start)][-1]
        return default if value is None else float(value)

    uncached = amount("input", 0)
    if not uncached:
        return Price(0, 0, amount("output", 0))
    written = amount("cache_write", uncached)
    written_long = amount("cache_write_1h", uncached * LONG_WRITES.get(provider.id, written / uncached))
    return Price(
        input=uncached,
        read=amount("cache_read", uncached),
        output=amount("output", 0),
        write=round(written / uncached, 9),
        write_long=round(written_long / uncached, 9),
    )


if __name__ == "__main__":
    catalogue.SHIPPED.write_bytes(document())
