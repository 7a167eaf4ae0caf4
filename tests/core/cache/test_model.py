import pytest

from headroom_core.cache import model
from headroom_core.cache.clock import Moment
from headroom_core.cache.model import Lease, Occasion
from headroom_core.usage.codes import CacheState
from headroom_core.usage.prices import Price
from headroom_core.wire.reply import Usage
from headroom_core.wire.shape import FIVE_MINUTES, ONE_HOUR

PRICE = Price(input=4, read=0.2, output=20, write=1.25, write_long=2)


def cache_at(now, *leases, lifetime=FIVE_MINUTES):
    return model.cache_at(Moment(now), leases, 50_000, lifetime, PRICE)


@pytest.mark.parametrize("seconds", [300, 3600])
def test_an_entry_lives_for_its_lifetime_from_the_start_of_its_request(seconds):
    lease = Lease(Moment(1000), seconds)
    assert [cache_at(1000 + seconds + late, lease).state for late in (9, 11)] == [CacheState.WARM, CacheState.EXPIRED]


def test_an_expired_cache_is_cold_only_after_a_quarter_of_an_hour():
    assert [cache_at(now, Lease(Moment(0), 300)).is_cold for now in (900, 901)] == [False, True]


def test_the_longest_lifetime_counts_from_the_latest_request():
    leases = Lease(Moment(0), 3600), Lease(Moment(3000), 300)
    assert [cache_at(now, *leases).is_cold for now in (6600, 6620)] == [False, True]


def test_a_refresh_moves_the_expiry_but_the_pause_goes_on():
    leases = Lease(Moment(0), 300), Lease(Moment(840), 300, Occasion.REFRESHED)
    assert [cache_at(now, *leases).state for now in (290, 1140, 1160)] == ["warm", "refreshed", "expired"]
    assert [cache_at(now, *leases).is_cold for now in (1140, 1160)] == [False, True]


def test_a_response_may_use_the_cache_until_it_ends():
    leases = Lease(Moment(0), 3600), Lease(Moment(90), 3600, Occasion.ENDED)
    assert [cache_at(now, *leases).is_cold for now in (3650, 3710)] == [False, True]


def test_without_an_earlier_request_nothing_is_known():
    assert (cache_at(1e9).state, cache_at(1e9).is_cold) == (CacheState.UNKNOWN, False)


def test_the_longer_lifetime_has_the_dearer_write():
    assert (cache_at(0).write_multiple, cache_at(0, lifetime=ONE_HOUR).write_multiple) == (1.25, 2)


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
