"""The page of an audit, in headless Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.audits import HOSTILE, eventful
from tests.support.browser import DESKTOP, PHONE, overflows
from tests.support.today import ClaudeCode


@pytest.fixture
def open_audit(headroom, page, home):
    def open_at(size):
        headroom("audit", "last", "--html", "audit.html")
        page.set_viewport_size(size)
        page.goto((home / "audit.html").as_uri())

    return open_at


def test_an_edit_stands_beside_its_original_or_under_it_on_a_phone(open_audit, page, link, provider):
    eventful(ClaudeCode(link))
    open_audit(DESKTOP)
    expect(page.locator("h1")).to_contain_text("1 of 2 edits left something out")
    edit = page.locator(".omission")
    assert edit.locator(".saw span").all_text_contents() == provider.received[1].results[0].split("\n")
    assert "FAILED" not in "".join(edit.locator(".stretch.omitted .was").all_text_contents())
    was, saw = (edit.locator(f".stretch.omitted .{side}").first for side in ("was", "saw"))
    assert was.bounding_box()["y"] == saw.bounding_box()["y"]

    page.set_viewport_size(PHONE)
    assert was.bounding_box()["y"] < saw.bounding_box()["y"]
    trimmed = page.locator(".trim details", has_text="cat m0.py").first
    expect(trimmed.locator("div.was")).to_be_hidden()
    trimmed.locator("summary").first.click()
    expect(trimmed.locator("div.was")).to_be_visible()


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_hostile_text_stays_text_and_stays_on_the_screen(open_audit, page, link, size):
    eventful(ClaudeCode(link), HOSTILE)
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    open_audit(size)
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    assert page.title() == "Headroom audit" and len(fetched) == 1
    assert page.locator("script, img").count() == 0
    for part in (".omission > summary", ".omission .was", ".omission .exact", ".retrieval", ".trim summary"):
        assert "<script>document.title" in "".join(page.locator(part).all_text_contents())
    assert "\u202e" not in page.content()
    assert not overflows(page)
