"""Grouping and ranking."""

from datetime import UTC, datetime

import pytest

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
    assert report.sessions() == {"s1": ("2026-12-31", "/shop"), "script": ("2027-01-02", "")}
    assert report.period == ("2026-12-31", "2027-01-02")


def test_a_model_without_a_price_shows_tokens_and_does_not_rank_last():
    def shortened(tool, tokens):
        return [Line(tool, Action.SHORTENED, "", ["log"], tokens, 0)]

    report = reported(request(lines=shortened("Bash", 10)), request(model="unknown", lines=shortened("mcp", 900)))
    tools = report.plain()["by"]["tool"]
    assert list(tools) == ["mcp", "Bash"]
    assert (tools["mcp"]["net_tokens_saved"], tools["mcp"]["net_dollars_saved"]) == (900, None)
    assert report.unpriced_models == ["unknown"]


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
