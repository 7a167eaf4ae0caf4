import pytest

from headroom_core.wire.call import Call
from tests.core.compress.support import bash, read, shorten, view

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


def fetch(prompt="", **options):
    return Call("1", "WebFetch", {"url": "https://example.org/css/markup", "prompt": prompt, **options})


def test_a_fetching_tool_gets_the_text():
    assert "track(" not in view(PAGE, fetch("What does it cost?"))


@pytest.mark.parametrize(
    "call",
    [
        read("index.html"),
        bash("cat index.html"),
        bash("curl http://localhost:3000/"),
        fetch("Quote the hero's CSS."),
        fetch(format="html"),
        fetch(raw=True),
    ],
)
def test_markup_that_the_agent_works_on_stays(call):
    assert view(PAGE, call) == PAGE


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ('<aside class="warning">It deletes every backup.</aside>', "\nIt deletes every backup.\n"),
        ('<footer><div class="banner ad">Version 2 is retired.</div></footer>', "\nVersion 2 is retired.\n"),
        ("<pre><span>if</span> a:\n    b &lt; c</pre>", "\n```\nif a:\n    b < c\n```\n"),
        ("<table><tr><th>Plan<th>Price<tr><td>Pro</td><td><del>9</del> 7</td></table>", "\n| Pro | ~~9~~ 7"),
        ("<h2>Limits</h2><ul><li>2<sup>10</sup> keys<li>one key</ul>", "\n## Limits\n- 2^10 keys\n- one key\n"),
        ("<div hidden>Something went wrong.</div>", "\n(hidden) Something went wrong.\n"),
        ("<nav><a href=/>Home</a></nav><p>After it.</p><nav>It never closes.", "\nAfter it.\nIt never closes."),
    ],
)
def test_all_text_stays_but_the_navigation(markup, shown):
    page = view(PAGE.replace("<article>", "<article>" + markup), bash("curl https://example.org"))
    assert shown in page and "Home" not in page


def test_what_follows_a_tag_that_never_ends_stays():
    rest = "<!-- " + "It goes on. " * 9
    assert view(PAGE.replace("</article></body></html>", rest), bash("curl https://example.org")).endswith(rest.strip())


def test_a_malformed_section_is_no_fault():
    page = PAGE.replace("<article>", "<article><![<![")
    outcome = shorten(page, bash("curl https://example.org"))
    assert outcome.reason != "compressor failed" and PARAGRAPHS[0] in (outcome.view or page)


@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        ("<tr><td>a<td rowspan=2>0<td>1<tr><td>b<td>2", ["| a | 0 | 1", "| b | 0 | 2"]),
        ("<tr><td>a<td colspan=2>25<td>9", ["| a | 25 | 25 | 9"]),
        ("<tr><td rowspan=2 colspan=2>a<td>1<tr><td>2", ["| a | a | 1", "| a | a | 2"]),
        ("<tr><td>a<td>b<td rowspan=0>c<tr><td>d", ["| a | b | c", "| d |  | c"]),
        ("<tr><td rowspan=2>a<tr></tr><tr><td>b<td>c", ["| a", "| b | c"]),
        ("<thead><tr><th rowspan=9>a<th>b</thead><tr><td>1<td>2", ["| a | b", "| 1 | 2"]),
        ("<tr><td></td><td><p>a</p><p>b</p></td><td>c|d</td></tr>", ["|  | a<br>b | c\\|d"]),
        ('<tr><td><svg aria-label="yes"><path/></svg><td><i class="cross"></i>', ["| (icon: yes) | (icon: cross)"]),
        ('<tr><td><input type="checkbox" checked><td><input type="checkbox">', ["| [x] | [ ]"]),
        ("<tr><td>a<td><table><tr><td>b<td>c</table><tr><td>d<td>e", ["| a |", "| b | c", "| d | e"]),
    ],
)
def test_a_value_stays_in_its_column(rows, lines):
    page = view(PAGE.replace("<article>", f"<article><table>{rows}</table>"), bash("curl https://example.org"))
    assert [line for line in page.split("\n") if line.startswith("|")] == lines


def test_a_page_of_absurd_spans_stays_as_it_is():
    page = PAGE.replace("<article>", "<table>" + "<tr><td rowspan=0 colspan=999>a" * 500)
    assert "rowspan" in view(page, bash("curl https://example.org"))
