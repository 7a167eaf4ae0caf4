from collections import Counter

import pytest

from tests.walk.events import EVENTS, walk


@pytest.mark.parametrize("first", [0, 20])
def test_random_walks_keep_the_promises_and_the_accounts(first):
    totals = sum((walk(seed)[0] for seed in range(first, first + 20)), Counter())
    happenings = ["trims", "refreshes", "retrievals", "accounts checked", *(event.__name__ for event in EVENTS)]
    assert [name for name in happenings if not totals[name]] == []
