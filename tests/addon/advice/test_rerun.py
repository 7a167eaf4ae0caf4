"""A rerun against the bill of the same work, really done the other way."""

import random

import pytest
from msgspec.structs import replace

from headroom_core.usage.manifest import Manifest
from headroom_core.wire.reply import Usage
from headroom_core.wire.shape import FIVE_MINUTES, ONE_HOUR
from headroom_mitm.advice.rerun import cost
from headroom_mitm.advice.scenario import Compacting, Scenario
from tests.core.usage.support import USERS, work_with_pauses
from tests.support.advice import timelines_in
from tests.support.dialects import ANTHROPIC, RESPONSES
from tests.support.transcripts import Sized, Transcribing

DAY_S = 86_400


def day_of(user, folder):
    recorder = Transcribing(RESPONSES if user == "codex" else ANTHROPIC)
    recorder.wait(-DAY_S)
    work_with_pauses(recorder, user)
    folder.mkdir()
    (folder / "day.jsonl").write_bytes(recorder.data)
    return timelines_in(folder), recorder.provider.bill


def paid(transcript, folder, scenario=None, **options):
    transcript.save(folder)
    return cost(timelines_in(folder, **options), scenario or Scenario()).listed


@pytest.mark.parametrize("user", USERS)
def test_with_nothing_changed_it_costs_what_was_billed(tmp_path, user):
    timelines, bill = day_of(user, tmp_path / user)
    assert cost(timelines, Scenario()).listed == pytest.approx(bill)


def test_either_lifetime_costs_what_the_provider_bills_for_it(tmp_path):
    short, short_bill = day_of("claude-key", tmp_path / "short")
    long, long_bill = day_of("claude-login", tmp_path / "long")
    assert short_bill != pytest.approx(long_bill, rel=0.05)
    assert cost(short, Scenario(main_lifetime=ONE_HOUR)).listed == pytest.approx(long_bill, rel=0.005)
    assert cost(long, Scenario(main_lifetime=FIVE_MINUTES)).listed == pytest.approx(short_bill, rel=0.005)
    assert cost(short, Scenario(subagent_lifetime=ONE_HOUR)).listed == pytest.approx(short_bill)


@pytest.mark.parametrize("user", USERS)
def test_the_proxys_saving_is_roughly_the_real_one(tmp_path, link, user):
    timelines, bill = day_of(user, tmp_path / user)
    work_with_pauses(link, user)
    real = 1 - link.provider.bill / bill
    assert 1 - cost(timelines, Scenario(proxy=True)).listed / bill == pytest.approx(real, rel=0.5)


@pytest.mark.parametrize("seed", range(20))
def test_a_smaller_opening_and_another_lifetime_through_pauses_rewinds_misses_and_compactions(tmp_path, seed):
    def work(big, lifetime):
        rng = random.Random(seed)
        transcript = Sized({"Bash": 2000, "Big": big}, start=1.79e9)
        transcript.lifetime = lifetime
        opening = transcript.size
        for _ in range(12):
            transcript.task(steps=rng.randint(0, 6), growth=rng.choice([100, 6000]))
            event = rng.choice(["pause", "pause", "miss", "compaction", "rewind", ""])
            if event == "pause":
                transcript.now += rng.choice([100, 1000, 5000])
            elif event == "miss":
                transcript.cached = 0
            elif event == "compaction":
                transcript.compact(0, opening + 9000)
            elif event == "rewind":
                transcript.size = transcript.cached = (transcript.size + opening) // 2
        return transcript

    scenario = Scenario(limits={"tool:Big": 0}, main_lifetime=FIVE_MINUTES)
    predicted = paid(work(20_000, 3600), tmp_path / "before", scenario)
    assert predicted == pytest.approx(paid(work(0, 300), tmp_path / "after"), rel=0.005)


def test_a_compaction_is_charged_its_read_its_summary_its_restart_and_five_requests(tmp_path):
    long = Sized(login=False).task(steps=30, growth=5000)
    compacting = Sized(login=False).task(steps=19, growth=5000)
    opening = Sized().size
    compacting.size += 5000
    summarising = compacting.cached * 0.2 + 5100 * 5 + 1500 * 4 + 3000 * 20
    compacting.compact(0, opening + 40_000).cached = 2000
    compacting.task(steps=10, growth=5000)
    rereading = 5 * ((opening + 40_000) * 0.2 + 300 * 20)
    predicted = paid(long, tmp_path / "long", Scenario(compacting=Compacting(opening + 100_000, 3000, 40_000)))
    assert predicted == pytest.approx(paid(compacting, tmp_path / "short") + (summarising + rereading) / 1e6, abs=0.001)


def test_a_history_that_was_compacted_sooner_is_not_compacted_again_where_the_recording_was(tmp_path):
    transcript = Sized().task(steps=25, growth=5000).compact(9000, 30_000).task(steps=2)
    without = Sized().task(steps=25, growth=5000)
    without.size = without.cached
    without.task(steps=2)
    scenario = Scenario(compacting=Compacting(100_000, 3000, 20_000))
    assert paid(transcript, tmp_path / "a", scenario) == pytest.approx(paid(without, tmp_path / "b", scenario))


def test_an_unusual_list_of_tools_forfeits_what_other_people_kept_cached(tmp_path):
    transcript = Sized({"Bash": 9000, "Odd": 500})
    transcript.cached = 9500
    transcript.task()
    shared = paid(transcript, tmp_path, Scenario(limits={"tool:Odd": 0}))
    unshared = paid(transcript, tmp_path, Scenario(limits={"tool:Odd": 0}, unshared=True))
    assert unshared - shared == pytest.approx(9000 * (8 - 0.2) / 1e6, rel=0.01)


def test_an_hour_gains_nothing_from_a_pause_that_a_refresh_has_bridged(tmp_path):
    transcript = Sized({"Bash": 80_000}, login=False).task()
    transcript.now += 400
    transcript.lifetime = 1000
    transcript.task()
    for row in transcript.rows:
        row.get("message", {}).get("usage", {}).pop("cache_creation", None)
    turn = Manifest(1, "claude-code", "", "", session=transcript.about["sessionId"], status=200)
    assert paid(transcript, tmp_path, records=[turn]) == paid(transcript, tmp_path)
    records = [replace(turn, refresh=True, usage=[Usage(read=80_000)])]
    refreshed = paid(transcript, tmp_path, records=records)
    assert refreshed > paid(transcript, tmp_path) + 80_000 * 0.2 / 1e6
    assert refreshed < paid(transcript, tmp_path, Scenario(main_lifetime=ONE_HOUR), records=records)
    assert refreshed == paid(transcript, tmp_path, Scenario(proxy=True), records=records)


def test_without_suggestions_the_next_request_writes_the_reply_that_they_had_cached(tmp_path):
    scenario = Scenario(without=frozenset(["suggestion"]))
    predicted = paid(Sized().task().suggest().task(), tmp_path / "with", scenario)
    assert predicted == pytest.approx(paid(Sized().task().task(), tmp_path / "without"))


def test_requests_before_the_period_are_no_part_of_the_bill(tmp_path):
    transcript = Sized().task()
    earlier = paid(transcript, tmp_path)
    since = transcript.now - 1
    transcript.task()
    assert paid(transcript, tmp_path, since=since) == pytest.approx(paid(transcript, tmp_path) - earlier)
