"""The HTML report, in headless Chromium."""

import time

import pytest
from playwright.sync_api import expect

from headroom_core.conversation import usage_records
from headroom_core.store.base import DAY
from headroom_core.usage.codes import CacheState
from headroom_core.usage.manifest import THINKING, Action, Line, Manifest, Share
from headroom_core.wire.reply import Usage
from headroom_mitm.advice import summary
from tests.support.agent import Agent
from tests.support.browser import DESKTOP, PHONE, overflows

HOSTILE = "<img src=x onerror=\"document.title='run'\">`{{7*7}}`"
UNBROKEN = "W" * 300
SIZES = pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])


@pytest.fixture
def show(page, headroom, home):
    def write_and_open(*arguments):
        headroom("stats", "--html", "stats.html", *arguments)
        page.goto((home / "stats.html").as_uri())

    return write_and_open


def record_session(store, session, days_ago, *, tool="Bash", spared=9_000, turns=40, model="claude-opus-5-6", **whose):
    """A session whose cache expires in every tenth turn. Negative `spared` tokens make it a loss."""
    whose = {"client": "claude-code", "project": "/work/clients/a-rather-long-name/its-storefront"} | whose
    size = 0
    for turn in range(turns):
        read = size if turn % 10 else 0
        manifest = Manifest(
            at=time.time() - days_ago * DAY + turn,
            auth="subscription",
            wire="anthropic",
            model=model,
            conversation=session,
            session=session,
            first=not turn,
            status=200,
            cache=CacheState.WARM if read else CacheState.EXPIRED,
            previous_input=size,
            lines=[Line(tool, Action.WHOLE)],
            carried=[Share(tool, "log", spared), Share(THINKING, "deep", spared // 2)],
            usage=[Usage(read=read, written=size + 9_000 - read, output=400)],
            **whose,
        )
        size += 9_000
        store.write(put=usage_records.stored(manifest))


@pytest.fixture
def busy(store):
    """Large sums, a loss, a model without a price, and hostile text wherever traffic can put some."""
    record_session(store, "0b5c7e0a-6f4d-4c1e-9d57-3f1f6f0c2a11", 3, turns=700, spared=400_000)
    record_session(store, "7e0a0b5c-4c1e-6f4d-9d57-6f0c2a113f1f", 2, tool="Read", login=False)
    record_session(store, HOSTILE, 1, tool=HOSTILE, project=HOSTILE, client=HOSTILE, spared=-2_000)
    record_session(store, UNBROKEN, 1, tool=UNBROKEN, project=UNBROKEN)
    record_session(store, "unpriced", 1, model=HOSTILE, spared=4_000_000)
    record_session(store, "unpriced too", 1, model=UNBROKEN, project="/work/other")
    summary.keep([f"Deny the tool {HOSTILE}: 4% of the bill.", UNBROKEN])


@SIZES
def test_the_page_fits_and_shows_recorded_text_as_text(page, show, busy, home, size):
    page.set_viewport_size(size)
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    show()
    page.screenshot(path=home / "stats.png", full_page=True)
    assert len(fetched) == 1
    assert page.title() == "Headroom report"
    expect(page.locator("img")).to_have_count(0)
    expect(page.get_by_role("cell", name=HOSTILE, exact=True)).to_have_count(5)
    for place in (".totals", ".tools", ".advice"):
        expect(page.locator(place)).to_contain_text(HOSTILE)

    assert not overflows(page)
    scrolling = "tables => tables.filter(table => table.scrollWidth > table.clientWidth).map(table => table.innerText)"
    assert page.locator(".scroll").evaluate_all(scrolling) == []
    assert min(label.bounding_box()["width"] for label in page.locator("td.words, .part span:first-child").all()) > 70
    parts = (".totals", ".tools", ".expenses", ".time", "table", ".advice")
    tops = [page.locator(part).first.bounding_box()["y"] for part in parts]
    assert tops == sorted(tops)
    expect(page.locator(".tools")).to_be_in_viewport()
    expect(page.locator(".time rect")).to_have_count(3)


def test_a_model_without_a_price_is_named_beside_the_figures_and_reorders_nothing(page, show, busy):
    show("--by", "session")
    expect(page.locator(".totals div").first).to_contain_text("Leaves out 80 requests: no price is known")
    paid = page.locator("tr:not(.detail) td:nth-child(3)").all_inner_texts()
    dollars = [float(each.strip("$").replace(",", "")) for each in paid[:-2]]
    assert dollars == sorted(dollars, reverse=True)
    assert paid[-2:] == ["no price"] * 2
    expect(page.locator(".detail").first).to_contain_text("claude-opus-5-6, up to 6.3M tokens, 69 expiries for $")


@SIZES
def test_a_loss_is_called_one_and_is_red(page, show, store, home, size):
    record_session(store, "s", 1, spared=-20_000)
    page.set_viewport_size(size)
    show()
    page.screenshot(path=home / "loss.png")
    net = page.locator(".totals div").nth(1)
    expect(net).to_contain_text("Lost$")
    expect(page.locator(".totals")).not_to_contain_text("Saved")
    for figure in (net.locator("b"), page.locator("td", has_text="-$").first):
        expect(figure).to_have_css("color", "rgb(210, 69, 60)")


def test_a_page_of_nothing_or_of_one_request_names_the_next_step(page, show, link):
    show()
    expect(page.locator("code").first).to_have_text("headroom run -- claude")
    link.provider.clock.now -= 3 * DAY
    Agent(link).step()
    show()
    expect(page.get_by_text("One request is too few")).to_be_in_viewport()
    show("--days", 1)
    expect(page.get_by_text("Widen --days")).to_be_visible()
