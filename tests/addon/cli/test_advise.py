import codecs
import json
import time

import pytest

from tests.support.agent import Agent
from tests.support.transcripts import Sized

TOOLS = {"Bash": 2000, "Artifact": 13_000, "ScheduleWakeup": 3000}
MINE = codecs.BOM_UTF8 + b'{\r\n\t// Mine.\r\n\t"permissions": {"deny": ["WebFetch"]},\r\n\t"theme": "dark"\r\n}\r\n'


@pytest.fixture
def settings(home):
    Sized(TOOLS).task(steps=170, growth=2000).save(home)
    path = home / ".claude/settings.json"
    path.write_bytes(MINE)
    return path


def values(settings):
    return json.loads(settings.read_text("utf-8-sig").replace("// Mine.", ""))


def flat(text):
    return " ".join(text.split())


def test_the_text_and_the_json_tell_the_same_and_reports_end_with_it(headroom, settings, link):
    Agent(link).step()
    assert "To price them: headroom advise" in flat(headroom("stats").stdout)
    report = json.loads(headroom("advise", "--json").stdout)
    text = flat(headroom("advise").stdout)
    assert [item["setting"] for item in report["advice"]] == ["enableArtifact", "autoCompactWindow", "permissions.deny"]
    for item in [*report["advice"], report["total"]]:
        assert item["saved_pct"] == pytest.approx(100 * item["saved_dollars"] / report["paid_dollars"])
        figures = f"${item['saved_dollars']:.2f}, {item['saved_pct']:.1f}% ({item['saved_pct_of_plan']:z.1f}% at a plan"
        assert figures in text and item.get("gives_up", "") in text
    assert "only for you if you are billed by usage" in text
    for command in ("stats", "estimate"):
        assert "Turn off Artifact (Claude Code)" in flat(headroom(command).stdout)
    assert settings.read_bytes() == MINE


def test_yes_leaves_the_window_alone_and_a_second_apply_keeps_the_first(headroom, settings):
    assert "leave out --yes" in headroom("advise", "--apply", "--yes", input="y\n").stdout
    first = {"enableArtifact": False, "permissions": {"deny": ["WebFetch", "ScheduleWakeup"]}, "theme": "dark"}
    assert values(settings) == first
    assert "Nothing was changed" in headroom("advise", "--apply", input="\n").stdout
    headroom("advise", "--apply", input="y\n")
    assert values(settings) == first | {"autoCompactWindow": 300_000}
    headroom("advise", "--undo")
    assert settings.read_bytes() == MINE
    assert "No advice has been applied" in headroom("advise", "--undo").stdout


def test_what_the_user_has_changed_since_stays_through_an_apply_and_an_undo(headroom, settings):
    headroom("advise", "--apply", "--yes")
    settings.write_bytes(settings.read_bytes().replace(b"false", b"true").replace(b"dark", b"light"))
    headroom("advise", "--apply", "--yes")
    headroom("advise", "--apply", input="\ny\n")
    assert values(settings)["enableArtifact"] is True
    headroom("advise", "--undo")
    assert values(settings) == {"enableArtifact": True, "permissions": {"deny": ["WebFetch"]}, "theme": "light"}


def test_input_that_ends_or_settings_that_cannot_be_read_change_nothing(headroom, settings):
    assert headroom("advise", "--apply", input="y\n", check=False).returncode
    assert settings.read_bytes() == MINE
    settings.write_text("{oops")
    assert "settings.json cannot be read" in headroom("advise", "--apply", "--yes", check=False).stderr
    assert "could not be priced" in flat(headroom("estimate").stdout)
    assert settings.read_text() == "{oops"


def test_applying_from_named_transcripts_keeps_what_the_others_call(headroom, home, settings):
    named = Sized(TOOLS).task().save(home / "elsewhere")
    Sized(TOOLS).task("Artifact").save(home)
    headroom("advise", named, "--apply", "--yes")
    assert "enableArtifact" not in values(settings) and "ScheduleWakeup" in values(settings)["permissions"]["deny"]


def test_yes_removes_nothing_that_a_damaged_transcript_may_have_called(headroom, home, settings):
    damaged = Sized(TOOLS).task("Artifact").save(home)
    damaged.write_bytes(damaged.read_bytes().replace(b'"tool_use"', b'"tool_use'))
    result = headroom("advise", "--apply", "--yes")
    assert "were left out" in result.stderr and "Turn off Artifact" in result.stdout
    assert settings.read_bytes() == MINE


def test_afterwards_it_tells_what_each_change_has_done(headroom, home, settings):
    headroom("advise", "--apply", "--yes")
    assert "No session has started since" in flat(headroom("advise").stdout)
    Sized({"Bash": 2000, "ScheduleWakeup": 3000}, start=time.time()).task(steps=9).save(home)
    artifact, denied = json.loads(headroom("advise", "--json").stdout)["applied"]
    assert artifact["saved_dollars"] == pytest.approx(13_000 * (8 + 9 * 0.2) / 1e6, rel=0.01)
    assert denied["saved_dollars"] is None and "as they were" in denied["seen"]


def test_deep_edits_go_into_headrooms_own_options(headroom, home):
    transcript = Sized(login=False)
    for _ in range(60):
        transcript.task(steps=2, growth=1000, result="x" * 2600).task(steps=20, growth=0)
    transcript.save(home)
    report = json.loads(headroom("advise", "--json").stdout)
    assert [item["setting"] for item in report["advice"] if item["client"] == "headroom"] == [
        "headroom_deep_edits",
        "proxy",
    ]
    own = sum(item["saved_dollars"] for item in report["advice"] if item["client"] == "headroom")
    assert report["proxy"]["saved_dollars"] <= own * 1.001
    headroom("advise", "--apply", input="y\n" * 3)
    assert "config.toml" in next(line for line in headroom("config").stdout.splitlines() if "deep_edits" in line)
    assert "headroom_deep_edits" not in [
        item["setting"] for item in json.loads(headroom("advise", "--json").stdout)["advice"]
    ]


def test_names_from_a_transcript_cannot_drive_the_terminal(headroom, home):
    Sized({"Bash": 2000, "mcp__\x1b[2Jshop__list": 9000}).task().save(home)
    shown = headroom("advise").stdout
    assert "shop" in shown and "\x1b" not in shown


def test_nothing_to_go_by_gets_a_message(headroom, home):
    assert "No Claude Code or Codex transcripts" in headroom("advise", check=False).stderr
    Sized().task().save(home).with_name("broken.jsonl").write_text("oops\n")
    done = headroom("advise", "--store", f"unix://{home}/no.sock")
    assert "broken.jsonl" in done.stderr and "records are left out" in done.stderr
    assert "Leave your settings as they are" in done.stdout
    assert "this period" in headroom("advise", "--days", 0.0001, check=False).stderr
