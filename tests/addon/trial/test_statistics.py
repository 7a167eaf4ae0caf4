import random

import pytest

from headroom_mitm.trial.measures import Conclusion, Totals
from headroom_mitm.trial.statistics import POWER, Sample, _student, difference
from tests.support.simulated_trials import false_alarms, follow_the_advice


def pool(seed, size=60):
    """Sessions as uneven as real ones: in their length, their price, and how well they go."""
    rng = random.Random(seed)
    sessions = []
    for _ in range(size):
        requests = 3 + int(rng.lognormvariate(4, 1))
        edits = rng.binomialvariate(requests, 0.15)
        trouble = min(rng.lognormvariate(-2.5, 1), 0.8)
        dollars = requests * rng.lognormvariate(-2.3, 0.6)
        sessions.append(
            Totals(
                held_out=False,
                requests=requests,
                dollars=dollars,
                prompts=1 + rng.binomialvariate(requests, rng.uniform(0, 0.1)),
                calls=requests,
                edits=edits,
                failed_edits=rng.binomialvariate(edits, trouble),
                repeated_calls=rng.binomialvariate(requests, trouble),
                tool_errors=rng.binomialvariate(requests, trouble / 2),
                interruptions=int(rng.random() < trouble),
            )
        )
    return sessions


@pytest.mark.parametrize(("sessions", "share"), [(40, 0.5), (70, 0.2)])
def test_alike_groups_seldom_raise_an_alarm(sessions, share):
    alarms = false_alarms(pool(1), random.Random(1), 500, sessions, share)
    assert 0.02 < max(alarms.values()) <= 0.07


def test_one_extreme_session_does_not_make_the_other_group_look_different():
    steady = [Sample(5 + n % 3, 100) for n in range(12)]
    rng = random.Random(2)
    alarms = 0
    for _ in range(300):
        drawn = rng.choices([*steady, Sample(500, 600)], k=72)
        found = difference(drawn[:60], drawn[60:], counts=True)
        alarms += not found.low <= 0 <= found.high
    assert alarms <= 0.07 * 300


def test_the_interval_holds_where_the_small_group_is_the_uneven_one():
    rng = random.Random(5)
    alarms = 0
    for _ in range(5000):
        steady = [Sample(rng.uniform(95, 105), 100) for _ in range(60)]
        uneven = [Sample(rng.uniform(20, 180), 100) for _ in range(12)]
        found = difference(uneven, steady, counts=False)
        alarms += not found.low <= 0 <= found.high
    assert alarms <= 0.07 * 5000


def test_as_many_sessions_as_it_asks_for_find_a_rise_as_often_as_it_says():
    rng = random.Random(3)
    conclusions = [follow_the_advice(pool(1), rng, 40, rise=0.2)[0] for _ in range(150)]
    assert POWER <= conclusions.count(Conclusion.HIGHER) / len(conclusions) < 0.97


def test_a_session_is_one_unit_however_long_it_is():
    rng = random.Random(4)
    groups = [[Sample(rng.uniform(50, 150), 100) for _ in range(20)] for _ in range(2)]
    longer = [[Sample(100 * each.amount, 100 * each.base) for each in group] for group in groups]
    assert difference(*longer, counts=False) == pytest.approx(difference(*groups, counts=False))


def test_a_group_without_any_event_can_be_told_from_one_with_many():
    assert difference([Sample(3, 10)] * 15, [Sample(0, 10)] * 15, counts=True).low > 0


@pytest.mark.parametrize(
    ("held_out", "counts"),
    [([Sample(5, 10)] * 9, True), ([Sample(5, 0)] * 20, True), ([Sample(0, 10)] * 19 + [Sample(1, 10)], False)],
)
def test_too_few_sessions_give_no_interval(held_out, counts):
    assert difference([Sample(5, 10)] * 20, held_out, counts=counts) is None


@pytest.mark.parametrize(("freedom", "tabulated"), [(3, 3.182), (10, 2.228), (60, 2.0)])
def test_students_t(freedom, tabulated):
    assert _student(freedom) == pytest.approx(tabulated, rel=0.01)
