"""Prices: from the package, by date and by tier, and from the user."""

import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import pytest

from headroom_core.usage import catalogue, catalogue_export
from headroom_core.usage.prices import load_prices, parse_prices, price_of
from headroom_core.wire.reply import Usage


@pytest.mark.parametrize(
    "name",
    ["claude-sonnet-4-5-20250929", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "anthropic/claude-sonnet-4.5"],
)
def test_a_price_is_found_under_a_models_other_names_but_not_guessed(name):
    assert price_of({}, name).input == 3
    assert price_of({}, name.replace("4", "9")) is None


@pytest.mark.parametrize("day", [datetime(2026, 2, 1, tzinfo=UTC), datetime(2027, 1, 1, tzinfo=UTC)])
@pytest.mark.parametrize("read", [50_000, 199_000, 199_001, 400_000])
@pytest.mark.parametrize(
    "model",
    [
        "claude-opus-4-20250514",
        "claude-opus-4-6",
        "claude-sonnet-4-5",
        "claude-haiku-5-5",
        "gpt-4o-2024-05-13",
        "gpt-5.1-codex-max",
        "gpt-5.5",
        "gpt-5.6-luna",
        "gpt-6.3-astra",
        "gemini-3.1-pro-preview",
    ],
)
def test_a_cost_is_the_one_that_the_package_works_out(model, read, day):
    theirs = genai_prices.Usage(
        input_tokens=read + 1000, cache_read_tokens=read, cache_write_tokens=600, output_tokens=70
    )
    expected = genai_prices.calc_price(theirs, model, genai_request_timestamp=day).total_price
    usage = Usage(uncached=400, read=read, written=600, output=70)
    assert price_of({}, model, day.timestamp()).cost(usage) == pytest.approx(float(expected))


def test_fast_mode_has_its_own_price_where_one_is_known():
    usage = Usage(uncached=1000, read=5000, written=100_000, output=1000)
    assert price_of({}, "claude-opus-5", fast=True).cost(usage) == 2 * price_of({}, "claude-opus-5").cost(usage)
    assert price_of({}, "gpt-5.5", fast=True).input > price_of({}, "gpt-5.5").input
    assert price_of({}, "claude-haiku-4-5", fast=True) == price_of({}, "claude-haiku-4-5")


def test_a_plan_weighs_reads_and_writes_as_the_user_says():
    usage = Usage(read=1_000_000, written=1_000_000, written_long=1_000_000)
    assert price_of({}, "claude-opus-5", plan=True).cost(usage) == pytest.approx(5 * 2.01)
    own = parse_prices("[plan]\nread = 0.02")
    assert price_of(own, "claude-opus-5", plan=True).cost(usage) == pytest.approx(5 * 2.02)
    assert price_of(own, "claude-opus-5") == price_of({}, "claude-opus-5")


def test_the_longer_lifetimes_have_their_prices():
    assert price_of({}, "claude-opus-5-6").write_long == 2
    assert price_of({}, "gpt-6.3-astra").write_long == 2.5


def test_our_own_file_has_only_what_the_package_lacks():
    assert load_prices()
    assert not [name for name in load_prices() if price_of({}, name)]


def test_a_users_price_wins_and_may_have_a_tier():
    prices = parse_prices(
        """
        [models."gpt-6.3-astra"]
        input = 1
        read = 0.1
        output = 5
        binds_thinking = false
        above = 1000
        long_context = { input = 2, read = 0.2, output = 9 }
        """
    )
    price = price_of(prices, "openai/gpt-6.3-astra")
    assert [price.at_size(size).output_rate for size in (1000, 1001)] == [5e-6, 9e-6]


def test_a_price_is_looked_up_without_the_package_in_the_process():
    probe = "from headroom_core.usage.prices import *; import sys; print(price_of({}, 'gpt-5.5').input, *sys.modules)"
    price, *modules = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert price == "5.0"
    assert not {"genai_prices", "pydantic"} & set(modules)


def test_the_shipped_table_is_that_of_the_locked_package():
    """To renew it, run `python -m headroom_core.usage.catalogue_export`."""
    assert catalogue.SHIPPED.read_text().splitlines() == catalogue_export.document().decode().splitlines()


@pytest.fixture
def upgraded(tmp_path, monkeypatch):
    """The package has other data than the shipped table. Gives the user's cache folder."""
    monkeypatch.setattr(catalogue, "installed_digest", lambda: "newer")
    monkeypatch.setattr(catalogue.platformdirs, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    monkeypatch.setattr(catalogue_export, "table", lambda: {"new-model": []})
    return tmp_path / "cache"


def test_newer_data_is_converted_once_and_again_if_the_table_is_damaged(upgraded, monkeypatch):
    assert list(catalogue.load.__wrapped__()) == ["new-model"]
    [kept] = upgraded.iterdir()
    kept.write_text('{"source')
    assert list(catalogue.load.__wrapped__()) == ["new-model"]
    monkeypatch.setattr(catalogue_export, "table", dict)
    assert list(catalogue.load.__wrapped__()) == ["new-model"]


def test_a_package_that_cannot_be_read_leaves_the_shipped_prices(upgraded, monkeypatch, caplog):
    monkeypatch.setattr(catalogue_export, "table", lambda: genai_prices.no_such_name)
    assert "gpt-5.5" in catalogue.load.__wrapped__()
    assert "genai-prices cannot be read" in caplog.text
