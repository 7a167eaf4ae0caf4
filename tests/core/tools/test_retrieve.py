import re

import pytest

from headroom_core.tools.retrieve import PAGE_CHARS, excerpt

TEXT = "one\r\ntwo (2\r\nthree\r\nfour\r\n"


@pytest.mark.parametrize(
    ("lines", "pattern", "expected"),
    [
        ("", "", TEXT),
        ("2-3", "", "two (2\r\nthree\r"),
        ("4-99", "", "four\r\n"),
        ("1,4", "", "1:one\r\n4:four\r"),
        ("", "e$", "1:one\r\n3:three\r"),
        ("2-", "e$", "3:three\r"),
        ("", "(2", "2:two (2\r"),
        ("", "five", "No line matches that pattern."),
        ("last", "", 'Give lines as a range such as "10-40". The original has 5 lines.'),
    ],
)
def test_lines_and_pattern(lines, pattern, expected):
    assert excerpt(TEXT, lines, pattern) == expected


@pytest.mark.parametrize(
    "original", ["x" * 130_000, "\n".join(f"line {n}" for n in range(20_000))], ids=["one", "many"]
)
def test_following_the_pages_gives_all_of_a_large_original(original):
    pages, lines = [], ""
    while True:
        page, _, foot = excerpt(original, lines).partition("\n[The page ends here.")
        assert len(page) <= PAGE_CHARS
        pages.append(page)
        if not foot:
            break
        lines = re.search(r'lines="(.*)"', foot)[1]
    assert ("\n" if "\n" in original else "").join(pages) == original


@pytest.mark.parametrize("pattern", [r"(a|aa)+$", r"(a*)*\1b", "(a{1000}){1000}{1000}", "(" * 400])
def test_a_pattern_cannot_hang_us(pattern):
    assert excerpt(("a" * 5000 + "!\n") * 50, "", pattern).startswith(("That pattern took too long", "No line matches"))
