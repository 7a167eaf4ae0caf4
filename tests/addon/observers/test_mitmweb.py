"""mitmweb, in headless Chromium."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.support.agent import Agent, Rejected
from tests.support.dialects import CHAT, RESPONSES
from tests.support.links import Https, WebSocket
from tests.support.outputs import build_log, records, source
from tests.support.processes import Serve, free_port
from tests.support.provider import MARKER, Turn


class Web:
    """The page of one mitmweb."""

    def __init__(self, page):
        self.page = page
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.options = [
            f"--set={each}" for each in (f"web_port={port}", "web_open_browser=false", "web_password=dummy")
        ]
        self.rows = page.locator(".flow-table tbody tr[class]")

    def open(self, flows):
        self.page.goto(f"{self.url}/?token=dummy")
        expect(self.rows).to_have_count(flows)

    def view(self, row, expected, tab="Request"):
        """The text that is shown for a flow, once it has what is expected."""
        self.rows.nth(row).click()
        self.page.get_by_text(tab, exact=True).click()
        detail = self.page.locator(".flow-detail")
        expect(detail).to_contain_text(expected)
        return detail.inner_text()

    def flows(self, field):
        return [flow[field] for flow in self.page.request.get(f"{self.url}/flows").json()]


@pytest.fixture
def web(page):
    return Web(page)


@pytest.fixture
def link(web, server, start_proxy):
    return Https(server, start_proxy(*web.options, program="mitmweb", max_flows=6))


def test_new_edits_are_marked_and_shown_in_their_own_flow_beside_their_originals(web, link, provider, tmp_path):
    agent = Agent(link)
    agent.run("ls", "a.py")
    agent.run("curl", records())
    agent.run("pytest -v tests/one", build_log(1, 30))
    agent.run("pytest -v tests/two", build_log(1, 30).replace("test_case", "test_unit"))
    agent.run("cat a.py", source())
    agent.step(Turn("Fixed."))
    agent.say("Thanks.")
    agent.step()

    web.open(flows=6)
    assert web.flows("marked") == ["", "✂", "✂", "✂", "", ""]
    assert web.flows("comment")[2].startswith("1 shortened")
    assert "tests/one" not in web.view(3, "Bash: pytest -v tests/two")
    text = web.view(2, "Bash: pytest -v tests/one")
    original_hash = MARKER.search(provider.last.results[2])[1]
    assert re.search(rf"headroom show {original_hash} --lines \d+-\d+", text)
    assert re.search(r"\b2 ✂ \S+test_case\[1\] PASSED", text)
    assert re.search(r"\d │ \S+ FAILED", text)
    web.page.screenshot(path=tmp_path / "mitmweb.png")


def test_drift_is_flagged_on_a_refused_request_with_the_text_that_changed(web, link):
    agent = Agent(link, CHAT)
    agent.run("ls", "a.py")
    agent.system += "Today is Friday."
    with pytest.raises(Rejected):
        agent.step()
    web.open(flows=2)
    assert web.flows("marked") == ["", "⚠"]
    text = web.view(1, "drift: the client changed the system prompt")
    assert re.search(r"^\+.{0,200}Today is Friday\.", text, re.M)


def test_a_flow_that_is_still_streaming_has_its_view_and_its_mark(web, link):
    agent = Agent(link)
    agent.run("pytest", build_log())
    seen = threading.Event()
    with ThreadPoolExecutor() as pool:
        try:
            streaming = pool.submit(agent.step, Turn("Done.", before_end=seen))
            web.open(flows=2)
            expect(web.rows.nth(1)).to_contain_text("200")
            assert "usage:" not in web.view(1, "Bash: pytest")
            assert web.flows("marked") == ["", "✂"]
            assert not streaming.done()
        finally:
            seen.set()


def test_a_trim_has_its_own_mark(web, link, provider):
    provider.binds_reasoning = False
    agent = Agent(link, RESPONSES)
    for number in range(20):
        agent.run(f"cat module{number}.py", source(number, 150))
    agent.step(Turn("Done."))
    agent.say("Go on.")
    agent.extra["model"] = "gpt-6-luna"  # The cache is lost anyway.
    agent.step()
    agent.say("Thanks.")
    agent.step()
    web.open(flows=6)
    assert web.flows("marked")[-3:] == ["", "🧹", ""]
    assert "Bash: trimmed" in web.view(4, "trimmed, as the cache was lost anyway")


def test_a_refresh_has_its_own_flow_and_mark(web, home, server, start_proxy):
    (home / "hurry.py").write_text("from headroom_core.stages import refreshing\nrefreshing.LEAD_S = 300\n")
    agent = Agent(Https(server, start_proxy(*web.options, "-s", home / "hurry.py", program="mitmweb")))
    agent.headers["x-api-key"] = "sk-ant-api03-dummy"
    agent.system = source(functions=900)
    agent.run("make", "ok")
    web.page.goto(f"{web.url}/?token=dummy")
    expect(web.rows.nth(1)).to_contain_text("🔁")
    web.view(1, "cache refresh by Headroom")


def test_a_sockets_comment_sums_it_up_and_its_frames_have_their_views(web, home, server, started):
    agent = Agent(WebSocket(server, started(Serve(home, server, "--web", *web.options))), RESPONSES, held=True)
    agent.run("pytest one", build_log(1))
    agent.run("pytest two", build_log(2))
    agent.run("ls", "a.py")
    agent.step()
    web.open(flows=1)
    assert re.fullmatch(r"4 requests; 2 shortened, [\d,]+ → \d+ tokens", *web.flows("comment"))
    web.view(0, "Bash: pytest one", tab="WebSocket")
