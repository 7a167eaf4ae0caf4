import random

import pytest

from headroom_core.compress import tokens
from tests.core.compress.support import output, records


def test_special_tokens_are_plain_text():
    assert (tokens.count("hello world"), tokens.count("<|endoftext|>") > 1) == (2, True)


@pytest.mark.parametrize("seed", range(20))
def test_counting_two_texts_together_gives_the_same_counts(seed):
    rng, text = random.Random(seed), output("cargo-fail")
    shorter = "\n".join(rng.choice([line, line, line, line[2:], ""]) for line in text.split("\n"))
    assert tokens.count_both(text, shorter) == (tokens.count(text), tokens.count(shorter))


def test_a_huge_text_is_estimated_closely():
    text = records(1_000) + "\n"
    assert tokens.count(text * 20) == pytest.approx(20 * tokens.count(text), rel=0.02)
