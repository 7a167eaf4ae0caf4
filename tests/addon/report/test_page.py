"""The HTML report, in headless Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.agent import Agent
from tests.support.browser import DESKTOP, PHONE
from tests.support.outputs import records

HOSTILE = "<img src=x onerror=\"document.title='run'\">"
DAY_S = 86_400


@pytest.fixture
def show(page, headroom, home):
    def write_and_open(*arguments):
        headroom("stats", "--html", "stats.html", *arguments)
        page.goto((home / "stats.html").as_uri())

    return write_and_open


def test_the_page_reads_well_on_a_phone_and_a_desktop_and_shows_recorded_text_as_text(page, show, link, home):
    link.provider.clock.now -= 3 * DAY_S
    agent = Agent(link)
    agent.headers["x-headroom-project"] = "/work/clients/a-rather-long-name/and-its-storefront"
    agent.run("curl", records(9))
    for turn in range(4):
        agent.run(f"curl {turn}", records(turn))
        link.wait(DAY_S * (turn % 2))
    other = Agent(link)
    other.extra["model"] = HOSTILE
    other.step()
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    show()
    expect(page.get_by_role("cell", name=HOSTILE)).to_be_visible()
    assert len(fetched) == 1
    assert page.title() == "Headroom report"
    expect(page.locator(".time rect")).to_have_count(3)

    for size in (PHONE, DESKTOP):
        page.set_viewport_size(size)
        tops = [page.locator(part).first.bounding_box()["y"] for part in (".totals", ".expenses", ".time", "table")]
        assert tops == sorted(tops)
        assert tops[1] < size["height"] / 2
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        labels = page.locator("td:first-child, .part span:first-child").all()
        assert min(label.bounding_box()["width"] for label in labels) > 90
        assert max(bar.bounding_box()["width"] for bar in page.locator(".expenses i").all()) > 300
        page.screenshot(path=home / f"stats-{size['width']}.png", full_page=True)


def test_a_page_of_nothing_or_of_one_request_names_the_next_step(page, show, link):
    show()
    expect(page.locator("code").first).to_have_text("headroom run -- claude")
    link.provider.clock.now -= 3 * DAY_S
    Agent(link).step()
    show()
    expect(page.get_by_text("One request is too few")).to_be_in_viewport()
    show("--days", 1)
    expect(page.get_by_text("Widen --days")).to_be_visible()
