import pytest

from headroom_core.cache.refresh import NO_HABIT, Awaited, Stakes, is_worthwhile
from headroom_core.usage.prices import Price


def count(awaited, read=0.05, tokens=100_000, shared=0, spent=10**9, trims_later=False, habit=NO_HABIT):
    stakes = Stakes(tokens, shared, Price(1, read, 5, write=1.25), spent, trims_later)
    return next(n - 1 for n in range(1, 99) if not is_worthwhile(n, awaited, 280 * n, stakes, habit))


@pytest.mark.parametrize(("read", "expected"), [(0.025, 12), (0.05, 5), (0.1, 2), (0.3, 0)])
def test_the_cheaper_a_read_the_more_refreshes_pay(read, expected):
    assert count(Awaited.USER, read) == expected


def test_an_open_call_is_worth_more_than_a_finished_turn_but_no_pause_is_bridged_for_an_hour():
    assert count(Awaited.USER, 0.1) < count(Awaited.TOOL, 0.1) < count(Awaited.SUBAGENT, 0.1)
    assert count(Awaited.SUBAGENT, 0.001) == 12


def test_a_long_pause_is_left_to_the_trim_and_held_to_a_budget():
    assert count(Awaited.USER, trims_later=True) == 3
    assert [count(Awaited.TOOL, spent=spent) for spent in (0, 800_000)] == [3, 6]


def test_a_small_entry_is_not_worth_one():
    assert count(Awaited.TOOL, tokens=14_000) == 0


def test_what_others_keep_cached_is_paid_for_and_saves_nothing():
    assert [count(Awaited.USER, shared=shared) for shared in (0, 60_000, 90_000)] == [5, 2, 0]


def habit_of(*pauses):
    """The habit of a client whose pauses lasted so long. None stands for one that never ended."""
    habit = NO_HABIT
    for seconds in pauses:
        habit = habit.with_pause().with_return(seconds or 10**6)
    return habit


def test_a_client_that_never_returns_soon_gets_none_and_gets_them_again_if_it_changes():
    assert count(Awaited.TOOL, habit=habit_of(*[None] * 3)) > 0
    assert count(Awaited.TOOL, habit=habit_of(*[None] * 20)) == 0
    assert count(Awaited.TOOL, habit=habit_of(*[None] * 5000, *[400] * 10)) > 0


def test_refreshes_that_bridge_nothing_are_made_for_a_later_one_that_does():
    assert count(Awaited.USER, habit=habit_of(*[1000] * 30), trims_later=True) == 3
