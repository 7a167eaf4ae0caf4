import pytest

from headroom_core.cache import model
from headroom_core.cache.model import Lease, Rates
from headroom_core.usage.manifest import CacheState
from headroom_core.usage.prices import Price
from headroom_core.wire import wire_for
from headroom_core.wire.reply import Usage
from headroom_core.wire.shape import Lifetime

SHORT = Lifetime(300)
LONG = Lifetime(3600, long=True)
RATES = Rates(read=0.05, write=1.25, write_long=2, output=5)


def cache_at(now, leases, lifetime=SHORT, name="a"):
    return model.cache_at(now, leases, name, 50_000, lifetime, RATES)


@pytest.mark.parametrize("lifetime", [SHORT, LONG])
def test_an_entry_lives_for_its_lifetime_from_the_start_of_its_request(lifetime):
    leases = model.used({}, "a", 1000, lifetime)
    end = 1000 + lifetime.seconds
    assert cache_at(end + model.CLOCK_SLACK_S - 1, leases, lifetime).state is CacheState.WARM
    expired = cache_at(end + model.CLOCK_SLACK_S + 1, leases, lifetime)
    assert (expired.state, expired.is_alive, expired.idle_s) == (CacheState.EXPIRED, False, lifetime.seconds + 11)


def test_each_request_renews_the_entry_and_none_shortens_it():
    assert model.used({"a": Lease(0, 300)}, "a", 200, SHORT) == {"a": Lease(200, 500)}
    assert model.used({"a": Lease(0, 3600)}, "a", 200, SHORT) == {"a": Lease(200, 3600)}
    assert model.used({"a": Lease(200, 500)}, "a", 100, SHORT) == {"a": Lease(200, 500)}


def test_a_refresh_moves_the_expiry_but_the_pause_goes_on():
    leases = model.refreshed(model.used({}, "a", 0, SHORT), "a", 280, SHORT)
    assert [cache_at(now, leases).state for now in (290, 570, 600)] == ["warm", "refreshed", "expired"]
    assert cache_at(570, leases).is_alive and cache_at(600, leases).idle_s == 600


def test_each_model_has_an_entry_of_its_own():
    leases = model.used({}, "a", 0, SHORT)
    assert cache_at(10, leases, name="b").state is CacheState.NEW_MODEL
    leases = model.used(leases, "b", 200, SHORT)
    assert [cache_at(now, leases).state for now in (250, 400)] == [CacheState.WARM, CacheState.NEW_MODEL]


def test_without_an_earlier_request_nothing_is_known():
    assert cache_at(0, {}).state is CacheState.UNKNOWN


def test_the_longer_lifetime_has_the_dearer_write():
    assert (cache_at(0, {}, SHORT).write_rate, cache_at(0, {}, LONG).write_rate) == (1.25, 2)
    assert RATES.cost(Usage(uncached=1, read=100, written=1000, written_long=10_000, output=100_000)) == 521_256


def test_rates_come_from_the_price_or_else_from_the_api():
    anthropic = wire_for("/v1/messages")
    assert model.rates_of(Price(input=4, read=0.2, output=20, write=1.25, write_long=2), anthropic) == RATES
    assert model.rates_of(None, anthropic) == Rates(read=0.1, write=1.25, write_long=2)


@pytest.mark.parametrize(
    ("usage", "missed"),
    [
        (Usage(read=50_000, written=500), 0),
        (Usage(read=48_000, written=2500), 0),
        (Usage(read=10_000, written=45_000), 40_000),
        (Usage(read=10_000, written=5000), 5000),
    ],
)
def test_a_miss_is_what_was_cached_is_still_sent_and_was_not_read(usage, missed):
    assert model.missed_tokens(50_000, usage) == missed
