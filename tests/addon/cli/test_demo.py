from tests.support.provider import MARKER


def test_demo_shows_both_sorts_of_view_and_stores_nothing(headroom, home):
    shown = headroom("demo").stdout
    assert MARKER.search(shown)
    assert "test_total[77] FAILED" in shown
    assert "(JSON; lossless)" in shown
    assert not list(home.iterdir())
