from collections import Counter

from tests.walk.events import EVENTS, walk


def test_random_walks_keep_the_promises_and_the_accounts():
    totals = sum((walk(seed)[0] for seed in range(60)), Counter())
    happenings = ["trims", "refreshes", "retrievals", "accounts checked", *(event.__name__ for event in EVENTS)]
    assert [name for name in happenings if not totals[name]] == []
