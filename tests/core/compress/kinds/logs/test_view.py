import json
import random
import string

import pytest

from headroom_core.compress import terminal
from headroom_core.wire.call import Call
from tests.core.compress.support import bash, output, records, refilled, shorten, view

MAKE = bash("make")


def chatter(count, seed=0):
    """Records that have no template in common."""
    rng = random.Random(seed)
    return [f"[INFO] {''.join(rng.choices(string.ascii_lowercase, k=60))}" for _ in range(count)]


@pytest.mark.parametrize(
    ("name", "kept", "dropped"),
    [
        ("pytest-fail", ["ValueError: Größe ungültig: 価格 37", "13 failed, 119 passed"], "test_price[80]"),
        ("jest-fail", ['-   "sum": 4,', "Cannot find module './missing'", "2 failed, 60 passed"], "adds item 30"),
        ("jest-pass", ["○ skipped totals", "2 skipped, 60 passed"], "adds item 30"),
        ("cargo-fail", ["warning: unused variable", "panicked at src/lib.rs:47:25", "2 failed"], "parses_30"),
        ("pip-fail", ["flask 3.0.0 depends on Werkzeug>=3.0.0", "ResolutionImpossible"], "flask-3.0.2"),
        ("npm-pass", ["added 269 packages"], "/jest-config "),
        ("apt", ["Log started"], "Preparing to unpack"),
        ("mvn-fail", ["BUILD FAILURE", "Failed to execute goal", "RepositoryOfflineException"], "\x1b"),
        ("gcc-fail", ["unused25", "undeclared"], "\x1b"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_real_output(name, kept, dropped, line_end):
    text = output(name).replace("\n", line_end)
    shown = view(text, MAKE)
    assert [part for part in kept if part not in shown] == []
    assert dropped in text and dropped not in shown


@pytest.mark.parametrize("name", ["pytest-fail", "jest-fail", "cargo-fail", "pip-fail"])
def test_a_view_is_the_original_s_lines_and_true_gaps(name):
    plain = terminal.plain(output(name))
    assert "\n".join(refilled(view(output(name), MAKE), plain)) == plain


def test_distinct_diagnostics_all_stay():
    assert view(output("tsc-ja-crlf"), bash("npx tsc")) == output("tsc-ja-crlf")


def test_every_failure_among_similar_records_stays_with_its_lead_up():
    errors = tuple(range(50, 2_000, 50))
    shown = view(records(2_000, errors), MAKE)
    assert all(f"request {n - 1}\n" in shown and f"request {n}\n" in shown for n in errors)
    assert "request 25\n" not in shown


def test_rows_that_differ_in_their_numbers_are_data():
    text = "\n".join(f"order {n} total {n * 7}" for n in range(3_000))
    assert view(text, bash("./report")) == text


def test_commits_are_not_records():
    text = "\n".join(f"2025-01-01 10:00:00 +0100 Bump the parser to 1.{n}" for n in range(60))
    assert view(text, bash("git log --format='%ci %s' | head -60")) == text


def test_words_that_only_a_cursor_move_parts_do_not_fuse():
    assert terminal.plain("\x1b[1mname\x1b[0m\x1b[20Cvalue") == "name\x1b[20Cvalue"


def test_a_few_passing_tests_stay():
    text = "\n".join(f"--- PASS: TestCheckoutWithManyCouponsAndDiscounts/case_{n} (0.00s)" for n in range(9))
    assert view(text, bash("go test -v -run TestCheckout")) == text


def test_a_run_that_tested_nothing_does_not_read_as_a_pass():
    lines = [f"ok  \texample.org/shop/internal/package{n}\t0.01s [no tests to run]" for n in range(30)]
    note = "[view omits lines 2-29 (packages with no tests run); original intact]"
    assert view("\n".join(lines), bash("go test -run Typo ./...")).split("\n") == [lines[0], note, lines[-1]]


def test_what_the_call_searched_for_stays():
    assert view(records(200), bash("make | grep worker-1")) == records(200)


def test_a_report_with_ticks_is_not_a_log():
    text = "\n## Done\n" + "\n".join(f"  ✓ requirement {n} is met by the change" for n in range(40)) + "\n## Next\nNone"
    assert view(text, Call("1", "Task", {"prompt": "Review it"})) == text


def test_recursion_keeps_both_ends_of_its_stack():
    frames = "    at walk (tree.js:4:9)\n    at visit (tree.js:9:3)\n" * 200
    shown = view(f"RangeError: Maximum call stack size exceeded\n{frames}    at main (app.js:1:1)", MAKE)
    assert shown.count("at walk") == 2 and shown.endswith("original intact]\n    at main (app.js:1:1)")


def test_a_progress_bar_keeps_its_last_state_and_any_message():
    bar = "".join(f"\rcopied {n}%" + "\rdisk is nearly full" * (n == 50) for n in range(101))
    shown = view(f"[INFO] copying\n{bar}", MAKE)
    assert "disk is nearly full\rcopied 100% [view omits 99 overwritten states of line 2" in shown


def test_a_collector_s_stamps_go_and_each_job_is_named_once():
    lines = [
        f"{job}\tRun\t2025-01-01T10:00:{n:02}.1234567Z {job} says {n}" for job in ("lint", "test") for n in range(20)
    ]
    note, *shown = view("\n".join(lines), bash("gh run view --log")).split("\n")
    assert "2025-01-01T10:00:00Z to 2025-01-01T10:00:19Z" in note
    assert shown[19:22] == ["lint says 19", "test\tRun\ttest says 0", "test says 1"]


def test_a_very_large_log_keeps_each_sort_of_failure_with_its_context():
    early = ["opening the cache", "fatal: cache is corrupt", "  remove it and try again"]
    flood = [f"src/a.py:{n}: error: Name 'x{n}' is not defined" for n in range(900)]
    late = ["run the formatter on:", "src/cart.py", "Process completed with exit code 1."]
    text = "\n".join([*chatter(900), *early, *chatter(900, 1), *flood, *chatter(90, 2), *late, *chatter(300, 3)])
    shown = view(text, MAKE)
    assert all("\n".join(part) in shown for part in (early, flood[:3], late))
    assert "(including failures)" in shown and len(shown) < 13_500
    assert "\n".join(refilled(shown, text)) == text
    assert len(view(text, MAKE, profile="aggressive")) < 6_000


def job(*steps):
    """A GitHub Actions log of (command, output) pairs."""
    opening = "##[group]Run {0}\n{0}\nshell: bash\n##[endgroup]"
    lines = [line for command, out in steps for line in [*opening.format(command).split("\n"), *out]]
    return "\n".join(f"2025-01-01T10:00:00.{n:07}Z {line}" for n, line in enumerate(lines))


def errors(count, seed):
    return [line.replace("[INFO]", "Error:") for line in chatter(count, seed)]


def test_the_failed_step_and_its_command_outrank_errors_in_steps_that_passed():
    failed = [f"FAILED tests/test_cart.py::test_{name} - assert 1 == 2" for name in string.ascii_letters]
    step = ["sh: 1: protoc: not found", *chatter(400), *failed, *chatter(99, 1), "##[error]Ended with exit code 1."]
    shown = view(
        job(("./setup", [step[0], *errors(400, 2)]), ("make check", step), ("docker logs db", errors(400, 3))), MAKE
    )
    assert [line for line in ["##[group]Run make check", step[0], *failed, step[-1]] if line not in shown] == []
    assert step[0] in shown.split("Run make check")[1]


def test_an_echoed_script_is_not_a_failure():
    script = 'echo "Error: no token"'
    text = job((script, chatter(400)), ("make", [*chatter(400, 1), "##[error]Ended with exit code 1."]))
    assert "including failures" not in view(text, MAKE).split("Run make")[0]


def test_a_group_that_a_step_opens_itself_is_output():
    group = ["##[group]Run tests", *chatter(20), "fatal: no database", *chatter(20, 1), "##[endgroup]"]
    text = job(("make", [*chatter(400, 2), *group, *chatter(400, 3), "##[error]Ended with exit code 1."]))
    assert "fatal: no database" in view(text, MAKE)


def test_a_huge_log_may_quote_markdown():
    assert len(view(job(("./release", chatter(2_000))) + "\n## Changes\nNone\n## Thanks\nAll", MAKE)) < 13_500


def test_the_cause_in_the_middle_of_a_long_failure_stays():
    failure = f"Error: {'while sending ' * 30}certificate has expired {'and giving up ' * 30}"
    assert failure in view("\n".join([*chatter(400), failure]), MAKE)


@pytest.mark.parametrize(("usual", "odd"), [("exit=0", "exit=137"), ("result=granted", "result=withheld")])
def test_a_record_that_differs_from_its_like_stays(usual, odd):
    pad = "field=value " * 10
    lines = [f"10:00:00 INFO job {n} {pad}{odd if n == 50 else usual} {pad}" for n in range(100)]
    shown = view("\n".join(lines), MAKE)
    assert lines[50] in shown and lines[40] not in shown


def test_the_extremes_of_what_records_measure_stay():
    lines = [f"10:00:00 INFO epoch {n} loss={abs(n - 30) / 50:.2f} took {900 if n == 60 else n}ms" for n in range(99)]
    shown = view("\n".join(lines), MAKE)
    assert lines[30] in shown and lines[60] in shown and lines[45] not in shown


def test_tap_s_details_go_with_a_pass_and_stay_with_a_failure():
    test = "# Subtest: case {0}\n{1}ok {0} - case {0}\n  ---\n  duration_ms: 0.{0}\n  ..."
    shown = view("\n".join(test.format(n, "not " * (n == 30)) for n in range(60)), bash("node --test"))
    assert "not ok 30 - case 30\n  ---\n  duration_ms: 0.30" in shown and "case 20" not in shown


@pytest.mark.parametrize("cells", [",{0}.5,eu", "  {0}.5", " | new orders | {0}", " {0} ./backup-{0}.tar"])
def test_a_time_series_is_data(cells):
    text = "\n".join(f"2025-01-01 10:00:{n:02}{cells.format(n)}" for n in range(60))
    assert view(text, bash("./export")) == text


def test_progress_stays_where_it_has_a_verdict_or_heads_a_message():
    lines = [f"Checking src/module_{n}.sh" for n in range(60)]
    lines[20] += " ... broken"
    lines[40] += "\n  line 3: quote this"
    shown = view("\n".join(lines), MAKE)
    assert lines[20] in shown and lines[40] in shown and lines[30] not in shown


def test_json_inside_a_huge_log_does_not_earn_it_more_budgets():
    settings = json.dumps({f"option_{n}": n for n in range(30)})
    text = "\n".join(line for seed in range(10) for line in [*chatter(200, seed), settings])
    assert len(view(text, MAKE)) < 13_500


def test_the_user_s_words_around_and_between_pasted_logs_stay():
    words = ["Warum schlägt das fehl?", "And this is from yesterday:", "Please fix it."]
    outcome = shorten("\n".join([words[0], records(200, (70,)), words[1], records(200), "", words[2]]), None)
    assert outcome.lossy and all(part in outcome.view for part in [*words, "ERROR worker-2 handled request 70"])


def test_the_user_s_prose_is_never_edited():
    assert shorten("Please look at the error in the checkout.\n" * 900, None).view is None
