import pytest

from headroom_core.compress import tokens
from tests.core.compress.support import output, records


def test_special_tokens_are_plain_text():
    assert (tokens.count("hello world"), tokens.count("<|endoftext|>") > 1) == (2, True)


def test_a_huge_text_is_estimated_closely():
    text = records(1_000) + "\n"
    assert tokens.count(text * 20) == pytest.approx(20 * tokens.count(text), rel=0.02)


def test_a_small_result_and_its_view_are_counted_exactly():
    text = output("cargo-fail")
    assert tokens.count_both(text, text[:900]) == (tokens.count(text), tokens.count(text[:900]))


@pytest.mark.parametrize("line_break", ["\n", "\\n"])
@pytest.mark.parametrize("kept", [60, 600, 998])
def test_the_saving_on_a_large_result_is_close_however_small_it_is(line_break, kept):
    lines = records(1_000).split("\n")
    text = line_break.join(lines)
    shorter = line_break.join(lines[:kept])
    before, after = tokens.count_both(text, shorter)
    assert before == pytest.approx(tokens.count(text), rel=0.05)
    assert before - after == pytest.approx(tokens.count(text) - tokens.count(shorter), rel=0.05)
