import random

import pytest

from tests.core.compress.support import (
    bash,
    numbered,
    output,
    source,
    view,
)


@pytest.mark.parametrize("seed", range(20))
def test_numbered_lines_lose_only_their_padding(seed):
    rng = random.Random(seed)
    lines = [rng.choice(["", "   7\t", "\t", "  "]) + line + rng.choice(["", "\r", " "]) for line in source(40)]
    first = rng.randrange(1, 2_000)
    assert view(numbered(lines, first, width=6), bash("nl -ba a.py")) == numbered(lines, first)


@pytest.mark.parametrize("command", ["./report", "cat report.txt"])
def test_padded_numbers_that_the_call_did_not_ask_for_are_content(command):
    text = numbered(source(40), width=6)
    assert view(text, bash(command)) == text


@pytest.mark.parametrize("name", ["ls-l", "npm-ls"])
def test_a_table_keeps_its_padding(name):
    assert view(output(name), bash("./list")) == output(name)
