"""Headless Chromium, for the tests that import the `page` fixture."""

import pytest
from playwright.sync_api import expect, sync_playwright

DESKTOP = {"width": 1400, "height": 860}
PHONE = {"width": 390, "height": 800}


expect.set_options(timeout=30_000)


@pytest.fixture
def page(need):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"))
        opened = browser.new_page(viewport=DESKTOP)
        opened.set_default_timeout(60_000)
        yield opened
        browser.close()


def overflows(page):
    """Whether the page has to be scrolled sideways."""
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
