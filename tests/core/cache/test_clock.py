import pytest

from headroom_core.cache.clock import Moment, skew_shown

NOON = 1_798_891_200
DATE = "Sat, 02 Jan 2027 12:00:00 GMT"


@pytest.mark.parametrize(
    ("earlier", "now", "passed"),
    [
        (Moment(0), Moment(1000), 1000),
        (Moment(0, skew=2100), Moment(2105, skew=2100), 5),
        (Moment(0), Moment(2105, skew=-2100), 5),
        (Moment(0, skew=-2100), Moment(5), 5),
        (Moment(0, skew=-2100), Moment(1000, skew=-2100), 1000),
    ],
    ids=["right", "behind, then put right", "another proxy's is ahead", "ahead, then restarted", "ahead throughout"],
)
def test_the_shortest_pause_that_either_clock_shows_counts(earlier, now, passed):
    assert now.since(earlier) == passed


@pytest.mark.parametrize(
    ("date", "sent_at", "skew"),
    [(DATE, NOON - 3, 0), (DATE, NOON - 2100, 2100), (DATE, NOON + 60, -60), ("", NOON, None), ("soon", NOON, None)],
)
def test_the_skew_in_a_date(date, sent_at, skew):
    assert skew_shown(date, sent_at) == skew
