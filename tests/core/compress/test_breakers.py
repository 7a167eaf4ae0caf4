import pytest

from headroom_core.compress.breakers import FAILURES, REST_SECONDS, Breakers, CompressorError


def fail(breakers, times):
    for _ in range(times):
        with pytest.raises(CompressorError):
            breakers.call("json", int, "not a number")


def test_a_compressor_rests_and_then_gets_one_try():
    now = [0.0]
    breakers = Breakers(lambda: now[0])
    fail(breakers, FAILURES)
    assert breakers.resting() == {"json"}
    now[0] += REST_SECONDS + 1
    assert not breakers.resting()
    fail(breakers, 1)
    assert breakers.resting() == {"json"}


def test_only_failures_in_a_row_count():
    breakers = Breakers()
    fail(breakers, FAILURES - 1)
    breakers.clear(("json",))
    fail(breakers, FAILURES - 1)
    assert not breakers.resting()
