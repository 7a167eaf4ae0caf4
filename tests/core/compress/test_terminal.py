import random
import re

import pytest

from headroom_core.compress import terminal
from tests.core.compress.support import bash, view

MAKE = bash("make")


@pytest.mark.parametrize("seed", range(20))
def test_only_colours_go(seed):
    rng = random.Random(seed)
    text = "a[0m] 語\r\n\t[31m;\n" * 5
    assert terminal.plain(re.sub("", lambda _: rng.choice(["", "", "\x1b[1;31m", "\x1b[0m\x1b[K"]), text)) == text


def test_words_that_only_a_cursor_move_parts_do_not_fuse():
    assert terminal.plain("\x1b[1mname\x1b[0m\x1b[20Cvalue") == "name\x1b[20Cvalue"


def test_a_progress_bar_keeps_its_last_state_and_any_message():
    bar = "".join(f"\rcopied {n}%" + "\rdisk is nearly full" * (n == 50) for n in range(101))
    shown = view(f"[INFO] copying\n{bar}", MAKE)
    assert "disk is nearly full\rcopied 100% [view omits 99 overwritten states of line 2" in shown


@pytest.mark.parametrize(("command", "gutter"), [("git diff", "+"), ("grep -n red cli.snap", "7:")])
def test_an_escape_in_a_file_s_own_line_stays(command, gutter):
    text = "\n".join(f"{gutter}case {n} is \x1b[31mred\x1b[0m" for n in range(60))
    assert view(text, bash(command)) == text


def test_a_view_says_that_its_colours_are_gone():
    lines = [f"service-{n * 7919:x} is up" for n in range(40)]
    text = "\n".join(f"\x1b[32m{line}\x1b[0m" for line in lines)
    assert view(text, bash("./status")).split("\n") == [terminal.NOTE, *lines]


@pytest.mark.parametrize("ending", ["", " [ 50%]"])
def test_lines_that_end_in_cr_alone_keep_their_failures(ending):
    verdicts = ["FAILED" if n in (30, 31) else "PASSED" for n in range(90)]
    lines = [f"tests/test_a.py::test_case[{n}] {verdict}{ending}" for n, verdict in enumerate(verdicts)]
    passing = "\n".join(lines[:20])
    shown = view("\n".join([passing, "\r".join(lines), passing]), MAKE)
    assert lines[30] in shown and lines[31] in shown


def test_records_that_end_in_cr_alone_are_not_states_of_a_counter():
    text = "[INFO] started\n" + "\r".join(f"order={n};total={n * 7};" for n in range(300))
    assert view(text, MAKE) == text
