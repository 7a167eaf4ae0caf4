"""mitmweb and the HTML page, in headless Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.agent import Agent
from tests.support.dialects import RESPONSES
from tests.support.links import Https, WebSocket
from tests.support.outputs import build_log, records, source
from tests.support.processes import Serve, free_port
from tests.support.provider import Turn

HOSTILE = "<img src=x onerror=\"document.title='run'\">"


@pytest.fixture
def page(need):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"))
        yield browser.new_page(viewport={"width": 1400, "height": 860})
        browser.close()


def web_options(port):
    return [f"--set={option}" for option in (f"web_port={port}", "web_open_browser=false", "web_password=dummy")]


def test_mitmweb_marks_flows_and_shows_original_against_sent(page, server, start_proxy, tmp_path):
    port = free_port()
    agent = Agent(Https(server, start_proxy(*web_options(port), program="mitmweb", max_flows=6)))
    for command, output in [("ls", "a.py"), ("ls -a", "a.py"), ("cat a.py", source()), ("curl", records())]:
        agent.run(command, output)
    agent.run("pytest -v", build_log())
    agent.run("cat ./a.py", source())
    agent.step(Turn("Fixed."))
    agent.history = [part for part in agent.history if part.kind != "thinking"]
    agent.system = "Another prompt."
    agent.say("Thanks.")
    agent.step()

    page.goto(f"http://127.0.0.1:{port}/?token=dummy")
    rows = page.locator(".flow-table tbody tr[class]")
    expect(rows).to_have_count(6)
    rows.nth(5).click()
    page.get_by_text("Request", exact=True).click()
    expect(page.get_by_text("drift: system differs from the last request, changed by client")).to_be_visible()
    rows.nth(3).click()
    expect(page.get_by_text("Bash: sent")).to_be_visible()
    expect(page.get_by_text("Bash: original")).to_be_attached()
    page.screenshot(path=tmp_path / "mitmweb.png")
    flows = page.request.get(f"http://127.0.0.1:{port}/flows").json()
    assert [flow["marked"] for flow in flows] == ["", "", "✂", "✂", "✂", "⚠"]
    assert flows[3]["comment"].startswith("1 shortened")


def test_serve_with_the_web_view_shows_frames_too(page, home, server, started):
    port = free_port()
    agent = Agent(WebSocket(server, started(Serve(home, server, "--web", *web_options(port)))), RESPONSES, held=True)
    agent.run("pytest", build_log())
    agent.step()
    page.goto(f"http://127.0.0.1:{port}/?token=dummy")
    page.locator(".flow-table tbody tr[class]").click()
    page.get_by_text("WebSocket", exact=True).click()
    expect(page.get_by_text("Bash: sent")).to_be_attached()


def test_the_page_is_self_contained_and_shows_recorded_text_as_text(page, headroom, link, home):
    agent = Agent(link)
    agent.tools.append(HOSTILE)
    agent.step(Turn(calls=[(HOSTILE, {})]), outputs=[build_log()])
    for turn in range(4):
        agent.run(f"curl {turn}", records(turn))
    headroom("stats", "--html", "stats.html")

    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto((home / "stats.html").as_uri())
    expect(page.get_by_text(HOSTILE)).to_be_visible()
    expect(page.locator("h1")).to_contain_text("% of usage")
    assert len(fetched) == 1 and page.title() == "Headroom savings"
    assert page.locator("rect").first.bounding_box()["width"] > 100
    page.screenshot(path=home / "stats.png", full_page=True)
