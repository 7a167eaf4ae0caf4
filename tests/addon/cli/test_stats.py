"""`stats`, as text and as JSON."""

import json

import pytest

from headroom_core.exchange import Ending
from headroom_core.store import users
from headroom_mitm.advice import summary
from headroom_mitm.report import tables, wording
from tests.support.agent import Agent
from tests.support.links import InProcess
from tests.support.outputs import build_log, source
from tests.support.provider import Provider
from tests.support.today import ClaudeCode

FIELDS_OF_VERSION_0_1 = {
    *("requests", "unpriced_requests", "input_tokens", "cached_tokens", "net_tokens_saved", "paid_dollars"),
    *("net_dollars_saved", "context_tokens", "context_tokens_saved"),
    *("cost_saved_pct", "context_saved_pct", "cache_hit_pct"),
}


@pytest.fixture
def agent(link):
    agent = Agent(link)
    agent.headers["x-headroom-project"] = "shop"
    for turn in range(4):
        agent.run(f"pytest {turn}", build_log(turn))
    return agent


def sentences(done):
    return " ".join(done.stdout.split())


def test_the_report_opens_with_the_period_and_the_totals(headroom, agent, provider):
    text = sentences(headroom("stats"))
    assert text[10:].startswith(": 4 requests in 1 session")
    parts = [
        "Paid",
        wording.dollars(provider.bill),
        "Saved",
        "Dearest tools",
        "Rereading the first prompt",
        "Shortening",
        "headroom advise",
    ]
    positions = [text.index(part) for part in parts]
    assert positions == sorted(positions)
    assert "By " not in text


def test_detail_is_behind_by_and_in_a_users_words(headroom, agent):
    agent.run("cat a.py", source())
    agent.step()
    text = headroom("stats", *(f"--by={name}" for name in tables.NAMES)).stdout
    session = text.split(agent.headers["x-claude-code-session-id"])[1].splitlines()[1]
    assert session.strip().startswith(f"{text[:10]} in shop: claude-sonnet-4-5, up to ")
    assert "logs" in text.split("By compressor")[1]
    assert "token gate" not in text and "Where the money went" not in text


def test_json_has_every_field_of_version_0_1(headroom, agent):
    listed = json.loads(headroom("stats", "--json").stdout)
    assert {"estimated", "total", "api_keys", "logins", "retrievals", "drift", "skipped"} <= set(listed)
    assert {"day", "client", "model", "conversation", "tool", "compressor"} <= set(listed["by"])
    assert set(listed["total"]) >= FIELDS_OF_VERSION_0_1
    assert sum(listed["dollars_spent_on"].values()) == pytest.approx(listed["total"]["paid_dollars"])
    assert sum(listed["dollars_saved_by"].values()) == pytest.approx(listed["total"]["net_dollars_saved"])


def test_users_can_set_prices(headroom, agent, home):
    def saved():
        return json.loads(headroom("stats", "--json").stdout)["total"]["net_dollars_saved"]

    listed = saved()
    path = home / ".config/headroom/prices.toml"
    path.parent.mkdir(parents=True)
    doubled = '[models]\r\n"claude-sonnet-4-5" = { input = 6, read = 0.6, output = 30, write = 1.25 }\r\n'
    path.write_text(doubled, "utf-8-sig")
    assert saved() == pytest.approx(2 * listed)
    path.write_text('[models]\nm = { input = "6" }')
    assert "prices.toml cannot be read" in headroom("stats", check=False).stderr


def test_a_report_of_nothing_or_of_one_request_explains_itself(headroom, link):
    assert "`headroom run -- claude`" in sentences(headroom("stats"))
    link.provider.clock.now -= 3 * 86_400
    agent = Agent(link)
    agent.extra["model"] = "unheard-of"
    agent.step()
    text = sentences(headroom("stats", "--days", 4))
    assert "One request is too few" in text
    assert "no price is known for unheard-of" in text
    assert "there are earlier ones" in sentences(headroom("stats", "--days", 2))


def test_a_teams_users_are_reported_together_and_apart(headroom, agent, store, provider):
    ann = InProcess(Provider(), users.of_user(store, "ann"))
    users.enrol(store, "ann")
    Agent(ann).step()
    by_user = json.loads(headroom("stats", "--json").stdout)["by"]["user"]
    paid = {user: row["paid_dollars"] for user, row in by_user.items()}
    assert paid == pytest.approx({"": provider.bill, "ann": ann.provider.bill})
    assert "ann" in headroom("stats").stdout.split("By user")[1]
    assert json.loads(headroom("stats", "--json", "--user", "ann").stdout)["total"]["requests"] == 1


def test_a_login_gets_its_saving_at_the_weights_that_the_user_has_set(headroom, link, home):
    agent = ClaudeCode(link, login=True)
    for turn in range(4):
        agent.run(f"pytest {turn}", build_log(turn))
    text = sentences(headroom("stats"))
    assert "API-equivalent" in text and "On your plan" in text and "a cache read at 0.01" in text
    path = home / ".config/headroom/prices.toml"
    path.parent.mkdir(parents=True)
    path.write_text("[plan]\nread = 0.05\nwrite = 2")
    logins = json.loads(headroom("stats", "--json").stdout)["logins"]
    assert logins["plan_saved_pct"] == logins["cost_saved_pct"]


def test_advice_comes_last_and_changes_no_figure(headroom, agent):
    before = headroom("stats", "--json").stdout
    summary.keep(["Deny \x1b[2Jthe tool X: $9.00."])
    assert headroom("stats").stdout.endswith(f"{wording.ADVICE_TITLE}\n  Deny \ufffd[2Jthe tool X: $9.00.\n")
    assert headroom("stats", "--json").stdout == before


def test_a_request_without_usage_figures_is_mentioned_beside_what_was_paid(headroom, agent, link):
    link.engine.finish(link.prepare(*agent.request()), Ending(0))
    assert "Leaves out 1 request without usage figures. Saved" in sentences(headroom("stats"))
