"""Line numbers, tables and colours: forms that lose only what lays text out."""

import random
import re

import pytest

from headroom_core.compress import terminal
from headroom_core.compress.kinds import tables
from tests.core.compress.support import bash, numbered, output, run_of, source, view

LIST = bash("./list")


@pytest.mark.parametrize("seed", range(20))
def test_numbered_lines_lose_only_their_padding(seed):
    rng = random.Random(seed)
    lines = [rng.choice(["", "   7\t", "\t", "  "]) + line + rng.choice(["", "\r", " "]) for line in source(40)]
    first = rng.randrange(1, 2_000)
    assert view(numbered(lines, first, width=6), bash("nl -ba a.py")) == numbered(lines, first)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(("bar", "pieces"), [("", ["a", "Ready", "7"]), ("|", ["", "two words", "7"])])
def test_every_cell_of_a_table_can_be_rebuilt(seed, bar, pieces):
    rng = random.Random(seed)
    cells = [[f"row{n}", f"id{n}", *rng.choices(pieces, k=3)] for n in range(20)]
    text = "\n".join(f" {bar} ".join(f"{cell:12}" for cell in row) for row in cells)
    shown = view(text, LIST)
    assert [[cell.strip() for cell in row.split(bar or None)] for row in shown.split("\n")] == cells
    assert len(shown) < len(text)


def test_padding_stays_where_it_shows_which_cell_is_empty():
    text = "\n".join(f"pod{n}    {'Ready' * (n % 2):12}{'Failed' * (1 - n % 2):12}3d" for n in range(20))
    assert list(tables.find(run_of(text, LIST))) == []


def test_ls_keeps_the_spaces_in_a_name():
    text = output("ls-l") + "-rw-r--r-- 1 dev  dev      12 Jan  1 10:43 two  spaces"
    shown = view(text, bash("ls -l"))
    assert shown.split() == text.split() and shown.endswith("dev dev 12 Jan 1 10:43 two  spaces")


def test_a_drawn_tree_is_not_a_table():
    assert list(tables.find(run_of(output("npm-ls"), bash("npm ls --all")))) == []


@pytest.mark.parametrize("seed", range(20))
def test_only_colours_go(seed):
    rng = random.Random(seed)
    text = "a[0m] 語\r\n\t[31m;\n" * 5
    assert terminal.plain(re.sub("", lambda _: rng.choice(["", "", "\x1b[1;31m", "\x1b[0m\x1b[K"]), text)) == text
