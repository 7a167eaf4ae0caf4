"""Fetched pages, accessibility snapshots and huge lines."""

import re

import pytest

from headroom_core.wire.call import Call
from tests.core.compress.support import bash, read, view

PARAGRAPHS = [f"Paragraph {n} explains how refunds of größe {n} are paid back to the customer." for n in range(9)]
PAGE = (
    "<!DOCTYPE html>\n<html><head><title>Refunds &amp; returns</title><script>"
    + "".join(f"track({n});\n" for n in range(500))
    + "</script></head><body><article>"
    + "".join(f"<p>{paragraph}</p>" for paragraph in PARAGRAPHS)
    + '<p>Read <a href="https://example.org/terms">the terms</a> first.</p></article></body></html>'
)


def test_a_fetched_page_keeps_its_title_text_links_and_what_surrounds_it():
    shown = view(f"HTTP/2 200\n\n{PAGE}\ndone", bash("curl -i https://example.org/refunds"))
    assert all(part in shown for part in [*PARAGRAPHS, "Refunds & returns", "[the terms](https://example.org/terms)"])
    assert shown.startswith("HTTP/2 200\n") and shown.endswith("\ndone") and "track(" not in shown


@pytest.mark.parametrize("call", [read("index.html"), bash("cat index.html"), bash("curl http://localhost:3000/")])
def test_markup_that_the_agent_works_on_stays(call):
    assert view(PAGE, call) == PAGE


@pytest.mark.parametrize(
    "entry",
    [
        '- link "Item {0}" [ref=e{0}] [cursor=pointer]:\n  - /url: /item/{0}?' + "utm=x&" * 30,
        'uid=1_{0} link "Item {0} of the spring catalogue"\n  uid=2_{0} StaticText "Item {0} of the spring catalogue"',
    ],
)
def test_a_snapshot_keeps_every_reference_and_name(entry):
    text = "\n".join(entry.format(n) for n in range(400))
    shown = view(text, Call("1", "browser_snapshot", {}))
    references = re.compile(r'ref=\w+|uid=\w+|link "[^"]*"')
    assert references.findall(shown) == references.findall(text) and len(shown) < 0.8 * len(text)


def test_a_huge_line_says_how_much_is_missing():
    line = "QUJD" * 2_000
    start, missing, end = re.fullmatch(
        r"(\w+)\[view omits (\d+) characters of line 1; .*\](\w+)", view(line, bash("./a"))
    ).groups()
    assert line.startswith(start) and line.endswith(end) and len(start + end) + int(missing) == len(line)


@pytest.mark.parametrize("paragraph", [" ".join(PARAGRAPHS) * 5, "返金はお客様に支払われます。" * 300])
def test_a_long_paragraph_is_not_cut(paragraph):
    assert view(paragraph, bash("gh issue view 1")) == paragraph
