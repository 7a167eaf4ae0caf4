import pytest

from headroom_core.cache import trim
from headroom_core.cache.model import Cache
from headroom_core.compress.context import Seen
from headroom_core.conversation.checkpoint import Milestone
from headroom_core.usage.codes import CacheState, TrimCause
from headroom_core.usage.prices import Price
from headroom_core.wire.call import Call
from headroom_core.wire.shape import Lifetime


def cache(state, long=False):
    return Cache(state, 100_000, Lifetime(300, long), Price(1, 0.05, 5, write=1.25, write_long=2))


def result(turn, chars, part=0):
    return Seen(f"{turn}.{part}", Call(f"c{turn}", "Bash", {"command": f"make {turn}"}), "x" * chars, turn)


@pytest.mark.parametrize(("saved", "cached_after", "reads"), [(2_000, 50_000, 287.5), (50_000, 10_000, 2.3)])
def test_break_even(saved, cached_after, reads):
    assert trim.gain(saved, cached_after, reads, 1.25, 0.1, alive=1) == pytest.approx(0, abs=1e-6)


def test_a_warm_trim_has_to_repay_the_write_at_the_lifetimes_own_price():
    def passes(saved, reads, **options):
        return trim.passes(trim.verdict_on(saved, cache(CacheState.WARM, **options), reads, TrimCause.REPAYS))

    assert [passes(50_000, reads) for reads in (23, 25)] == [False, True]
    assert [passes(50_000, reads, long=True) for reads in (38, 40)] == [False, True]
    assert not passes(19_999, 10_000)


def test_the_newest_results_count_once_however_many_parts_they_have():
    results = [result(turn, 40_000, part) for turn in range(15) for part in range(2)]
    assert trim.old_results(results, [], 0, 0.25) == results[:6]


def test_the_newest_tokens_reach_back_by_the_providers_count_or_else_by_the_results_own():
    results = [result(turn, 4000) for turn in range(50)]
    assert trim.old_results(results, [], 100_000, 0.25) == results[:20]
    assert trim.old_results(results, [Milestone(33, 70_000), Milestone(35, 75_000)], 100_000, 0.25) == results[:34]


def test_milestones_stay_few_and_reach_just_past_the_spared_tokens():
    milestones = []
    for turn in range(500):
        milestones = trim.with_milestone(milestones, turn, 500 * turn)
    assert len(milestones) <= 17 and 30_000 <= 500 * 499 - milestones[0].tokens < 32_000
    assert trim.with_milestone(milestones, 3, 9000) == [Milestone(3, 9000)]


def test_a_note_is_one_line_and_a_marker():
    seen = Seen("k", Call("c", "Bash", {"command": "make\nall"}), "view", 1)
    note, marker = trim.note_for(seen, "a\nb\nc").split("\n")
    assert "make" in note and "3 lines" in note and marker.startswith("<<ccr:")


def test_a_note_says_how_its_call_ended():
    seen = Seen("k", Call("c", "exec_command", {"cmd": "make"}), "view", 1)
    original = "Chunk ID: a1\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nboom"
    assert "exit code 2" in trim.note_for(seen, original)


def test_the_clients_reminders_stay_around_a_note_and_do_not_count_as_saved():
    reminder = f"<system-reminder>{'Do not push. ' * 100}</system-reminder>"
    seen = Seen("k", Call("c", "Bash", {"command": "make"}), f"{reminder}\n{'x' * 1200}\n{reminder}", 1)
    note = trim.note_for(seen, seen.text)
    assert note.count(reminder) == 2 and "xx" not in note and 1000 <= trim.chars_saved([seen]) <= 1002


@pytest.mark.parametrize(
    ("command", "spared"),
    [
        ("cat PLAN.md", True),
        ("cat docs/migration-plan.md", True),
        ("sed -n 1,200p docs/IMPLEMENTATION_PLAN.md", True),
        ("cat .claude/rules/database.md", True),
        ("cat .claude/rules/*", True),
        (r"type .claude\plans\quiet-otter.md", True),
        ("cat .cursorrules", True),
        ("cat .cursor/rules/style.mdc", True),
        ("cat .github/copilot-instructions.md", True),
        ("cat CLAUDE.local.md", True),
        ("rg --files -g AGENTS.md | xargs cat", True),
        ("git show HEAD:AGENTS.md", True),
        ("cat specs/001-cart/data-model.md", True),
        ("cat todo.md", True),
        ("cat PLANNING.md", True),
        ("cat ROADMAP.md", True),
        ("cat docs/implementationPlan.md", True),
        ("cat .specify/memory/constitution.md", True),
        ("cat Claude.md", True),
        ("cat docs/explanation.md docs/floorplan.md requirements.txt", False),
        ("cat src/planner.py src/rules/engine.py", False),
        ("terraform plan", False),
    ],
)
def test_plans_and_rules_are_spared_however_they_were_read(command, spared):
    seen = Seen("k", Call("c", "Bash", {"command": command}), "x" * 5000, 1)
    assert bool(trim.removable([seen], [seen], 99, (), ())) != spared
