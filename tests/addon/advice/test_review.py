"""Who is advised what."""

import json
import time

import pytest

from headroom_core.usage.manifest import Manifest
from headroom_core.usage.prices import parse_prices
from headroom_core.wire.reply import Usage
from tests.support.advice import advice_in, evidence_in, review_of
from tests.support.transcripts import Sized

TOOLS = {"Bash": 2000, "Artifact": 13_000, "Workflow": 1400, "ScheduleWakeup": 1000, "ToolSearch": 300, "Skill": 400}
SKILLS = {"deploy": 600, "dataviz": 600, "artifact-design": 50, "plugin:skill": 600}


def set_up(home, **settings):
    (home / ".claude").mkdir(exist_ok=True)
    (home / ".claude/settings.json").write_text(json.dumps(settings))


def record(transcript, at=1.0, **fields):
    return Manifest(at, "claude-code", "", "", session=transcript.about["sessionId"], status=200, **fields)


def as_older_client(transcript, listing):
    transcript.rows[1] = {"type": "attachment", "attachment": {"type": "skill_listing", "content": listing}}
    return transcript


def test_someone_who_calls_every_tool_in_short_sessions_is_told_to_change_nothing(home):
    for login in (True, False):
        Sized(TOOLS, SKILLS, login=login).task(*TOOLS, ("Skill", {"skill": "deploy"})).save(home / str(login))
        assert not advice_in(home / str(login))


def test_what_is_never_called_is_advised_largest_first_and_together_is_no_sum(home):
    for _ in range(3):
        Sized(TOOLS | {"mcp__shop__list": 4000}, SKILLS).task().suggest().task().save(home)
    review = review_of(home)
    assert [(item.proposal.setting, item.proposal.value) for item in review.advice] == [
        ("enableArtifact", False),
        ("permissions.deny", ["mcp__shop"]),
        ("promptSuggestionEnabled", False),
        ("disableWorkflows", True),
        ("skillOverrides", {"deploy": "user-invocable-only", "dataviz": "user-invocable-only"}),
        ("permissions.deny", ["ScheduleWakeup"]),
    ]
    evidence = "Artifact: 13,000 tokens in every request, called in 0 of your 3 sessions."
    assert review.advice[0].proposal.evidence == evidence
    assert review.advice[0].saved.listed < review.total.listed < sum(item.saved.listed for item in review.advice)


@pytest.mark.parametrize(
    ("use", "kept"),
    [
        (lambda transcript: transcript.task("Artifact"), "enableArtifact"),
        (lambda transcript: transcript.task(("Skill", {"skill": "artifact-design"})), "enableArtifact"),
        (lambda transcript: transcript.task(prompt="<command-name>/loop</command-name>"), "permissions.deny"),
        (lambda transcript: transcript.task(("Skill", {"skill": "deploy"})), "skillOverrides"),
        (lambda transcript: transcript.task(promptSource="suggestion_accepted"), "promptSuggestionEnabled"),
    ],
)
def test_one_use_keeps_a_thing_even_by_a_subagent_before_the_period(home, use, kept):
    Sized(TOOLS, SKILLS).task().suggest().task().save(home)
    yesterday = time.time() - 86_400
    assert kept in advice_in(home, since=yesterday)
    use(Sized(subagent="a1", start=yesterday - 9999)).save(home)
    assert kept not in advice_in(home, since=yesterday)


@pytest.mark.parametrize(
    "call",
    [
        ("Read", {"file_path": "/shop/.claude/skills/deploy/SKILL.md"}),
        ("Read", {"file_path": "C:\\shop\\.claude\\skills\\deploy\\SKILL.md"}),
        ("Skill", {"command": "deploy"}),
    ],
)
def test_a_skill_stays_if_its_file_was_read_or_an_older_client_called_it(home, call):
    Sized(TOOLS, {"deploy": 2000, "idle": 2000}).task(call).save(home)
    assert list(advice_in(home)["skillOverrides"].proposal.value) == ["idle"]


def test_what_is_already_set_is_not_advised(home):
    Sized(TOOLS).task().save(home)
    set_up(home, enableArtifact=False, permissions={"deny": ["WebFetch", "ScheduleWakeup"]})
    assert list(advice_in(home)) == ["disableWorkflows"]


def test_a_typical_size_is_used_only_where_the_transcript_gives_the_tool_away(home):
    as_older_client(Sized({"Bash": 40_000}), "- deploy: Ships.").task().save(home / "no sign")
    as_older_client(Sized({"Bash": 9000}), "- artifact-design: Draws.").task().save(home / "no room")
    as_older_client(Sized({"Bash": 40_000}), "- artifact-design: Draws.").task().save(home / "shown")
    assert not advice_in(home / "no sign") and not advice_in(home / "no room")
    assert "21,000 tokens (a typical size)" in advice_in(home / "shown")["enableArtifact"].proposal.evidence


def test_the_proxys_records_give_the_opening_and_the_side_requests(home):
    transcript = as_older_client(Sized({"Bash": 38_000}), "")
    first = [Usage(written=transcript.size)]
    transcript.task().save(home)
    records = [record(transcript, usage=first, opening={"tool:Artifact": 7500, "rest": 22_500})]
    records += [record(transcript, transcript.now, usage=[Usage(400, output=30)], side_kind="suggestion")] * 2
    advice = advice_in(home, records=records)
    assert advice["enableArtifact"].proposal.evidence.startswith("Artifact: 10,000 tokens in every")
    each = transcript.cached * 0.2 + 100 * 5 + 400 * 4 + 30 * 20
    assert advice["promptSuggestionEnabled"].saved.listed == pytest.approx(2 * each / 1e6)
    assert advice["promptSuggestionEnabled"].proposal.evidence.startswith("2 suggestions reread")


def test_side_requests_count_only_where_they_left_a_trace(home):
    Sized({"Bash": 40_000}).task().task().task().save(home / "none")
    Sized({"Bash": 40_000}).task().suggest().task().task().step_away().task().save(home / "some")
    assert not advice_in(home / "none")
    advice = advice_in(home / "some")
    assert "about 2 suggestions" in advice["promptSuggestionEnabled"].proposal.evidence
    assert not advice["awaySummaryEnabled"].proposal.is_harmless


def test_a_server_that_few_sessions_call_is_loaded_on_demand_and_tool_search_is_turned_back_on(home):
    for folder, tools in {"eager": {"ToolSearch": 300}, "off": {"WebFetch": 3000}}.items():
        for calls in (["mcp__shop__list"], [], []):
            Sized({"Bash": 2000, "mcp__shop__list": 9000} | tools).task(*calls).save(home / folder)
    (item,) = advice_in(home / "eager").values()
    assert item.proposal.setting == "mcpServers.shop.alwaysLoad" and not item.proposal.changes
    assert not advice_in(home / "off")
    set_up(home, env={"ENABLE_TOOL_SEARCH": "false"})
    assert advice_in(home / "off")["env.ENABLE_TOOL_SEARCH"].saved.listed > item.saved.listed


def test_a_large_instruction_file_is_priced_by_what_is_over_the_limit(home):
    Sized(instructions=4000).task().save(home / "fine")
    Sized(instructions=13_000).task(steps=0).save(home / "large")
    assert not advice_in(home / "fine")
    assert advice_in(home / "large")["/projects/shop/CLAUDE.md"].saved.listed == pytest.approx(0.08, rel=0.01)


def test_a_window_is_advised_for_long_sessions_at_the_cost_of_the_users_own_compactions(home):
    Sized().task(steps=170, growth=2000).save(home)
    typical = advice_in(home)["autoCompactWindow"]
    assert "typical figures" in typical.proposal.evidence and typical.proposal.needs_usage_billing
    assert typical.saved.plan < typical.saved.listed / 4 and not typical.proposal.is_harmless
    set_up(home, autoCompactWindow=200_000)
    assert "autoCompactWindow" not in advice_in(home)

    set_up(home)
    Sized().task().compact(2000, 20_000).task(steps=20).save(home)
    measured = advice_in(home)["autoCompactWindow"].proposal.evidence
    assert "a summary of 2,000 tokens and a restart of 16,000 tokens (as after your own 1 compaction)" in measured


def test_no_window_is_advised_to_someone_who_rereads_nearly_everything_afterwards(home):
    Sized().task(steps=170, growth=2000).compact(9000, 20_000).task(steps=3, growth=65_000).task(steps=20).save(home)
    assert "autoCompactWindow" not in advice_in(home)


def with_pauses(transcript, seconds, growth=200):
    for _ in range(6):
        transcript.task(growth=growth).now += seconds
    return transcript


def test_lifetimes_follow_the_pauses_and_a_login_is_never_moved_to_five_minutes(home):
    with_pauses(Sized(login=False), 900).save(home / "key")
    with_pauses(Sized(subagent="a1"), 900).save(home / "subagent")
    for login in (True, False):
        transcript = Sized(login=login)
        transcript.lifetime = 3600
        with_pauses(transcript, 10).save(home / f"busy {login}")
    for folder, expected in {
        "key": {"promptCacheTtl": "1h"},
        "subagent": {"subagentPromptCacheTtl": "1h"},
        "busy False": {"promptCacheTtl": "5m"},
        "busy True": {},
    }.items():
        assert {name: item.proposal.value for name, item in advice_in(home / folder).items()} == expected


def test_an_hour_that_the_proxy_makes_needless_is_kept_out_of_the_total(home):
    with_pauses(Sized({"Bash": 90_000}, login=False), 400).save(home)
    review, advice = review_of(home), advice_in(home)
    assert advice["promptCacheTtl"].instead_of_proxy and advice["promptCacheTtl"].saved.listed > 0
    assert (review.by_settings.listed, review.total) == (0, advice["proxy"].saved)


@pytest.mark.parametrize(("version", "advised"), [("2.1.219", ["version"]), ("2.1.358", []), ("", [])])
def test_only_an_old_client_is_blamed_for_its_misses(home, version, advised):
    transcript = Sized({"Bash": 40_000})
    transcript.about["version"] = version
    transcript.task().cached = 0
    transcript.task(steps=0).rows[-1]["message"]["diagnostics"] = {"cache_miss_reason": {"type": "system_changed"}}
    transcript.save(home)
    assert list(advice_in(home)) == advised


@pytest.mark.parametrize(("pause", "advised"), [(10, ["model"]), (5000, [])])
def test_a_change_of_model_costs_only_while_the_cache_is_warm(home, pause, advised):
    transcript = Sized({"Bash": 40_000}).task()
    transcript.model, transcript.cached, transcript.now = "claude-sonnet-5-6", 0, transcript.now + pause
    transcript.task().save(home)
    assert list(advice_in(home)) == advised


def test_a_copy_and_a_model_without_a_price_are_no_part_of_the_bill(home):
    path = Sized(TOOLS).task().save(home)
    bill = review_of(home).bill
    path.with_name("fork.jsonl").write_bytes(path.read_bytes())
    unknown = Sized()
    unknown.model = "home-made"
    unknown.task().save(home)
    assert review_of(home).bill == bill
    assert evidence_in(home).unpriced == {"home-made": 4}


def test_a_plans_weights_are_the_users_to_set_and_a_key_has_none(home):
    Sized().task(steps=50).save(home / "login")
    Sized(login=False).task().save(home / "key")
    usual = review_of(home / "login").bill
    own = review_of(home / "login", prices=parse_prices("[plan]\nread = 0.05\nwrite = 2")).bill
    assert usual.plan < usual.listed == pytest.approx(own.plan)
    assert (key := review_of(home / "key").bill).plan == key.listed
