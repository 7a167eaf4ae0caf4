"""mitmweb, in headless Chromium."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.support.agent import Agent, Rejected
from tests.support.audits import HOSTILE, session_of
from tests.support.browser import DESKTOP, PHONE
from tests.support.dialects import CHAT, HOUR, RESPONSES
from tests.support.links import Https, WebSocket
from tests.support.outputs import build_log, records, source
from tests.support.processes import ROOT, Serve, eventually, free_port
from tests.support.provider import MARKER, Turn
from tests.support.today import ClaudeCode, work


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
        # On a phone, mitmweb's own toolbar covers its tabs.
        self.page.get_by_text(tab, exact=True).dispatch_event("click")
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
    agent.run("pytest -v tests/one", build_log(1, 30).replace("FAILED", "\x1b[31mFAILED\x1b[0m"))
    agent.run("pytest -v tests/two", build_log(1, 30).replace("test_case", "test_unit"))
    agent.run("cat a.py", source())
    agent.step(Turn("Fixed."))
    agent.say("Thanks.")
    agent.step()

    web.open(flows=6)
    assert web.flows("marked") == ["", "✏", "✂", "✂", "", ""]
    assert web.flows("comment")[2].startswith("1 shortened")
    reformatted = web.view(1, "nothing left out (JSON)")
    assert "claude-code, API key" in reformatted and "✂" not in reformatted
    assert "tests/one" not in web.view(3, "Bash: pytest -v tests/two")
    text = web.view(2, "Bash: pytest -v tests/one")
    original_hash = MARKER.search(provider.last.results[2])[1]
    assert re.search(rf"headroom show {original_hash} --lines \d+-\d+", text)
    assert re.search(r"\b16 ✂ \S+test_case\[15\] PASSED", text)
    assert re.search(r"\d ~ \S+ \\x1b\[31mFAILED", text)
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


def test_a_trim_keeps_its_mark_beside_drift_and_lists_its_commands_first(web, home, server, start_proxy, provider):
    (home / "ahead").write_text("0")
    script = ROOT / "tests/support/clocked_addon.py"
    proxy = start_proxy(*web.options, program="mitmweb", script=script, max_flows=3)
    agent = work(ClaudeCode(Https(server, proxy), login=True), files=24)
    (home / "ahead").write_text(str(3 * HOUR))
    provider.clock.now += 3 * HOUR
    agent.system += "Today is Friday."
    agent.say("Go on.")
    agent.retrieve()
    web.open(flows=3)
    assert web.flows("marked") == ["", "🧹", "🔍"]
    text = web.view(1, "drift: the client changed the system prompt")
    assert text.index("✂ Bash: cat m5.py") < text.index("[Old output of")


@pytest.mark.parametrize("outcome", ["hit", "missed"])
def test_a_refresh_has_its_own_flow_with_its_outcome_and_its_cost(web, home, server, start_proxy, provider, outcome):
    (home / "hurry.py").write_text("from headroom_core.stages import refreshing\nrefreshing.LEAD_S = 300\n")
    proxy = start_proxy(*web.options, "-s", home / "hurry.py", program="mitmweb")
    agent = ClaudeCode(Https(server, proxy))
    agent.system = source(functions=900)
    bills = []

    def on_refresh(received):
        bills.append(provider.bill)
        if outcome == "missed":
            provider.forget_cache()
        return Turn()

    provider.silent_policy = on_refresh
    agent.run("make", "ok")
    web.page.goto(f"{web.url}/?token=dummy")
    expect(web.rows.nth(1)).to_contain_text("🔁")
    text = web.view(1, f"cache refresh by Headroom: {outcome}, ")
    cost = [*bills, provider.bill][1] - bills[0]
    assert float(re.search(r", \$([\d.]+)", text)[1]) == pytest.approx(cost, rel=0.1)
    eventually(lambda: re.search(f"{session_of(agent)} claude-code .* cache refresh", proxy.log))


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_hostile_text_stays_text(web, link, size):
    agent = Agent(link)
    agent.run(f"pytest {HOSTILE}", f"{build_log(1, 30)}\n{HOSTILE}")
    agent.step()
    web.page.set_viewport_size(size)
    web.open(flows=2)
    text = web.view(1, "as it was")
    assert text.count("<script>document.title='owned'</script>") == 3
    assert "owned" not in web.page.title() and not web.page.locator(".flow-detail img, .flow-detail script").count()
    assert "\u202e" not in text and not re.search("^─── forged", text, re.M)


def test_a_sockets_comment_sums_it_up_and_its_frames_have_their_views(web, home, server, started):
    agent = Agent(WebSocket(server, started(Serve(home, server, "--web", *web.options))), RESPONSES, held=True)
    agent.run("pytest one", build_log(1))
    agent.run("pytest two", build_log(2))
    agent.run("ls", "a.py")
    agent.step()
    web.open(flows=1)
    assert re.fullmatch(r"4 requests; 2 shortened, [\d,]+ → \d+ tokens", *web.flows("comment"))
    web.view(0, "Bash: pytest one", tab="WebSocket")
