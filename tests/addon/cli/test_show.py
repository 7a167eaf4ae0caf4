from headroom_core.conversation import keys
from headroom_core.tools.retrieve import PAGE_CHARS
from tests.support.agent import Agent, converse
from tests.support.outputs import build_log
from tests.support.provider import MARKER

HASH = "a" * 24


def test_it_prints_the_original_behind_a_marker_or_some_of_its_lines(headroom, link, provider):
    converse(Agent(link))
    marker = MARKER.search(provider.last.results[0])[0]
    lines = build_log().split("\n")
    assert headroom("show", marker).stdout == build_log()
    assert headroom("show", marker, "--lines", "2").stdout == f"{lines[1]}\n"
    assert headroom("show", marker, "--pattern", "1 failed").stdout == f"{len(lines)}:{lines[-1]}\n"


def test_it_has_no_pages(headroom, store):
    text = "A line.\n" * PAGE_CHARS + "The last."
    store.write(put={keys.original(HASH): text.encode()})
    assert headroom("show", HASH, "--lines", "1-").stdout == f"{text}\n"


def test_it_fails_on_a_bad_range_and_on_an_unknown_or_bad_hash(headroom, store):
    store.write(put={keys.original(HASH): b"A line."})
    assert headroom("show", HASH, "--lines", "x", check=False).returncode == 1
    assert "no such original" in headroom("show", "0" * 24, check=False).stderr
    assert "24 hex digits" in headroom("show", "abc", check=False).stderr
