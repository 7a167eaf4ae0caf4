"""Grouping and ranking."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from headroom_core.conversation import keys
from headroom_core.usage.manifest import Action, Line, Manifest, Share
from headroom_core.usage.report import BY_CAUSE, BY_REQUEST, Report
from headroom_core.wire.reply import Usage
from tests.core.usage.support import report_of

RECORD_OF_VERSION_0_1 = (
    b'{"at":1798761600.0,"client":"claude-code","auth":"subscription","wire":"anthropic","model":"claude-opus-5-6",'
    b'"conversation":"c1","enrolled":true,"lines":[{"tool":"Bash","action":"shortened","compressors":["log"],'
    b'"before":3000,"after":100,"shape":"s","hash":"h"}],"replayed":1,"carried":[["Bash","log",1000]],'
    b'"previous_input":20000,"status":200,"usage":[{"read":20000,"written":200,"output":50}]}'
)


def request(day="2026-12-31", model="claude-opus-5-6", conversation="c", **fields):
    at = datetime.fromisoformat(f"{day}T12:00").timestamp()
    usage = [Usage(read=1000, written=100, output=10)]
    return Manifest(at, "codex", "payg", "anthropic", model, conversation, status=200, usage=usage, **fields)


def reported(*requests):
    report = Report({})
    for each in requests:
        report.add(each)
    return report


def test_every_grouping_adds_up_to_the_total():
    carried = [Share("Bash", "log", 50), Share("Bash", "json", 20), Share("Read", "log", 7)]
    report = reported(
        request(session="s1", project="/shop", carried=carried),
        request("2027-01-01", session="s1", project="/shop", carried=carried),
        request("2027-01-01", "gpt-5.5", "subagent", session="s1", project="/shop"),
        request("2027-01-02", conversation="script", carried=carried[:1]),
    )
    for dimension in BY_REQUEST + BY_CAUSE:
        rows = [row for _, row in report.rows(dimension)]
        assert sum(row.net_dollars_saved for row in rows) == pytest.approx(report.total.net_dollars_saved)
    assert [(month, row.requests) for month, row in report.rows("month")] == [("2027-01", 3), ("2026-12", 1)]
    assert [(tool, row.requests) for tool, row in report.rows("tool")] == [("Bash", 3), ("Read", 2)]
    began = {name: (session.day, session.project) for name, session in report.sessions().items()}
    assert began == {"s1": ("2026-12-31", "/shop"), "script": ("2027-01-02", "")}
    assert report.period == ("2026-12-31", "2027-01-02")


def test_a_model_without_a_price_shows_tokens_and_leaves_the_others_ranked_by_dollars():
    def shortened(tool, tokens):
        return [Line(tool, Action.SHORTENED, "", ["log"], tokens, 0)]

    report = reported(request(lines=shortened("Bash", 10)), request(model="unknown", lines=shortened("mcp", 900)))
    tools = report.plain()["by"]["tool"]
    assert list(tools) == ["Bash", "mcp"]
    assert (tools["mcp"]["net_tokens_saved"], tools["mcp"]["net_dollars_saved"]) == (900, None)
    assert report.unpriced_models == ["unknown"]


def test_one_id_from_two_clients_or_users_is_two_sessions():
    report = reported(request(session="1"), replace(request(session="1", conversation="d"), client="pi"))
    report.add(request(session="1"), user="ann")
    report.add(request(session="2"), user="ann")
    assert set(report.sessions()) == {"1 (codex)", "1 (pi)", "1 (codex, ann)", "2"}
    assert {user: row.requests for user, row in report.rows("user")} == {"": 2, "ann": 2}


def test_fast_mode_has_its_price_or_is_said_to_lack_one():
    standard = reported(request(model="claude-opus-5")).total.paid_dollars
    report = reported(request(model="claude-opus-5"), request(model="claude-opus-5", fast=True))
    assert (report.total.paid_dollars, report.underpriced_requests) == (pytest.approx(3 * standard), 0)
    assert reported(request(model="claude-haiku-4-5", fast=True)).underpriced_requests == 1


def test_a_login_is_told_from_a_key_by_its_credential_and_has_a_saving_at_a_plans_weights():
    carried = [Share("Bash", "log", 1000)]
    of_cli = replace(request(carried=carried, previous_input=1000), auth="subscription")
    assert reported(replace(of_cli, login=False)).plan_saved_pct is None
    assert reported(of_cli).logins.requests == 1
    report = reported(replace(of_cli, login=True), replace(of_cli, login=False, carried=()))
    assert (report.logins.requests, report.keys.requests) == (1, 1)
    assert report.logins.cost_saved_pct == pytest.approx(100 * 50 / (100 + 125 + 50), abs=0.01)
    assert report.plan_saved_pct == pytest.approx(100 * 10 / (20 + 100 + 50), abs=0.01)


def test_a_record_that_cannot_be_read_is_counted_as_left_out(store):
    store.write(put={keys.new_usage(1798761600.0): RECORD_OF_VERSION_0_1, keys.new_usage(1798761601.0): b'{"at'})
    report = report_of(store)
    assert (report.total.requests, report.uncounted_requests) == (1, 1)


def test_each_request_has_the_price_of_its_own_time():
    change = datetime(2026, 3, 13, tzinfo=UTC).timestamp()  # The surcharge for long contexts ended.
    usage = [Usage(uncached=1_000_000)]
    times = (change - 1, change)
    report = reported(*(Manifest(at, "c", "payg", "w", "claude-opus-4-6", status=200, usage=usage) for at in times))
    assert report.total.paid_dollars == pytest.approx(10 + 5)


def test_a_record_of_version_0_1_is_counted(store):
    store.write(put={keys.new_usage(1798761600.0): RECORD_OF_VERSION_0_1})
    total = report_of(store).total
    assert total.paid_dollars == pytest.approx((20_000 * 0.2 + 200 * 5 + 50 * 20) / 1e6)
    assert total.net_dollars_saved == pytest.approx((1_000 * 0.2 + 2_900 * 5) / 1e6)
