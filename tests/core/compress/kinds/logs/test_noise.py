import random

import pytest

from headroom_core.wire.call import Call
from tests.core.compress.support import (
    bash,
    records,
    view,
)

MAKE = bash("make")


def test_every_failure_among_similar_records_stays_with_its_lead_up():
    errors = tuple(range(50, 2_000, 50))
    shown = view(records(2_000, errors), MAKE)
    assert all(f"request {n - 1}\n" in shown and f"request {n}\n" in shown for n in errors)
    assert "request 25\n" not in shown


def test_rows_that_differ_in_their_numbers_are_data():
    text = "\n".join(f"order {n} total {n * 7}" for n in range(3_000))
    assert view(text, bash("./report")) == text


def test_a_few_passing_tests_stay():
    text = "\n".join(f"--- PASS: TestCheckoutWithManyCouponsAndDiscounts/case_{n} (0.00s)" for n in range(9))
    assert view(text, bash("go test -v -run TestCheckout")) == text


def test_a_run_that_tested_nothing_does_not_read_as_a_pass():
    lines = [f"ok  \texample.org/shop/internal/package{n}\t0.01s [no tests to run]" for n in range(30)]
    note = "[view omits lines 2-29 (packages with no tests run); original intact]"
    assert view("\n".join(lines), bash("go test -run Typo ./...")).split("\n") == [lines[0], note, lines[-1]]


def test_what_the_call_searched_for_stays():
    assert view(records(200), bash("make | grep worker-1")) == records(200)


def test_recursion_keeps_both_ends_of_its_stack():
    frames = "    at walk (tree.js:4:9)\n    at visit (tree.js:9:3)\n" * 200
    shown = view(f"RangeError: Maximum call stack size exceeded\n{frames}    at main (app.js:1:1)", MAKE)
    assert shown.count("at walk") == 2 and shown.endswith("original intact]\n    at main (app.js:1:1)")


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


@pytest.mark.parametrize(
    "cells",
    [
        ",{0}.5,eu",
        "  {0}.5",
        " | new orders | {0}",
        " | order {0} paid",
        " | INFO | {0}",
        "\tINFO\t{0}",
        " {0} ./backup-{0}.tar",
    ],
)
def test_a_time_series_is_data(cells):
    text = "\n".join(f"2025-01-01 10:00:{n:02}{cells.format(n)}" for n in range(60))
    assert view(text, bash("./export")) == text


def test_progress_stays_where_it_has_a_verdict_or_heads_a_message():
    lines = [f"Checking src/module_{n}.sh" for n in range(60)]
    lines[20] += " ... broken"
    lines[40] += "\n  line 3: quote this"
    shown = view("\n".join(lines), MAKE)
    assert lines[20] in shown and lines[40] in shown and lines[30] not in shown


@pytest.mark.parametrize("form", ["open={} waiting={}", '{{"open":{},"waiting":{}}}', "{} open, {} waiting"])
def test_every_spike_of_a_counter_stays(form):
    rng = random.Random(0)
    spikes = {40: 4873, 70: 950}
    counters = [form.format(rng.randrange(20), spikes.get(n, rng.randrange(10))) for n in range(120)]
    shown = view("\n".join(f"10:00:00 INFO pool stats {counter}" for counter in counters), MAKE)
    assert counters[40] in shown and counters[70] in shown and shown.count("pool stats") < 20


@pytest.mark.parametrize(
    ("call", "header"),
    [
        (bash("./export"), "at                   id  note\n-------------------  --  ----\n"),
        (bash("./export"), "TIME                 ID  NOTE\n"),
        (bash("sqlite3 -column shop.db 'select * from events'"), ""),
        (Call("1", "mcp__db__execute_sql", {}), ""),
    ],
)
def test_a_query_s_rows_are_data(call, header):
    text = header + "\n".join(f"2025-01-01 10:00:{n:02}  {n:2}  payment settled" for n in range(60))
    assert view(text, call) == text


@pytest.mark.parametrize(
    "skipped",
    [
        "tests/test_b.py ssssssss     [ 50%]",
        "tests/test_b.py ..sx..       [ 50%]",
        "ok 7 - pays # SKIP no bank",
        " ✓ src/b.test.ts (5 tests | 5 skipped) 3ms",
        "=== RUN   TestPay\n--- SKIP: TestPay (0.00s)",
        "PASS src/b.test.js\n  ○ skipped pays",
    ],
)
def test_a_skipped_test_is_not_among_the_passing(skipped):
    passing = [f"tests/test_{n}.py ........     [ 10%]" for n in range(20)]
    shown = view("\n".join([*passing, skipped, *passing]), MAKE)
    assert "passing tests" in shown and skipped in shown


def test_ticked_lines_that_a_colon_announces_are_a_list_and_stay():
    tests = "".join(f"  ✓ adds up {n} items\n" for n in range(40))
    changes = "".join(f"  ✓ jq for platform {n}\n" for n in range(12))
    shown = view(f"cart\n{tests}Would update:\n{changes}40 passed", MAKE)
    assert changes in shown
    assert "adds up 20 items" not in shown


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("> Task :module{}:compileJava UP-TO-DATE", "> Task :billing:test NO-SOURCE"),
        ("> Task :module{}:compileJava UP-TO-DATE", "> Task :billing:compileJava NO-SOURCE"),
        ("ok  \texample.com/shop/package{}\t(cached)", "ok  \texample.com/shop/cart\t0.005s"),
        ("ok  \texample.com/shop/package{}\t0.005s", "ok  \texample.com/shop/cart\t(cached)"),
        ("ok  \texample.com/shop/package{}\t0.005s", "?   \texample.com/shop/cart\t[no test files]"),
        ("       Fresh dependency{} v1.0.0", "   Compiling serde v1.0.1"),
        ("   Compiling dependency{} v1.0.0", "   Compiling serde v1.0.1 (https://example.org/fork#1a2b)"),
        ("Unpacking library{} (1.0) ...", "Unpacking openssl (1.0) over (3.0) ..."),
        ("Fetching library{} 1.0", "Fetching rails 7.1 (was 7.0)"),
        ("Requirement already satisfied: a{} in /v (from b)", "Requirement already satisfied: b in /v (2.0)"),
        ("npm http fetch GET 200 https://a.org/{} 9ms", "npm http fetch GET 404 https://a.org/b 9ms"),
        ("npm http fetch GET 200 https://a.org/{} 9ms", "npm http fetch GET 200 https://a.org/b 16080ms"),
        ("100%|████| 3/3 [00:00<00:00, {}it/s]", "100%|████| 3/3 [00:00<00:00, 9it/s, loss=nan]"),
        ("(pass) adds item number {} [0.05ms]", "(pass) pays (attempt 3)"),
        ("   ✓ adds item number {}  0ms", "   ✓ pays  72ms (retry x2)"),
        ("   ✓ adds item number {}  0ms", "   ✓ pays  7ms 412 MB heap used"),
        ("   ✓ src/cart{}.test.ts (3 tests) 1ms", "   ✓ src/pay.test.ts (0 test)"),
        ("  ✓ adds item number {} (1 ms)", "  ✓ pays (1505 ms)"),
        ("✔ adds item number {} (2.2ms)", "✔ pays (0.2ms) # bug 7"),
        ("ok {} - adds an item to the cart", "ok 99 - pays, flaky"),
        ("tests/test_cart.py::test_price[{}] PASSED", "tests/test_cart.py::test_pay PASSED after 2 reruns"),
    ],
)
def test_a_line_that_is_unlike_the_noise_around_it_stays(usual, odd):
    lines = [usual.format(n) for n in range(60)]
    shown = view("\n".join([*lines[:30], odd, *lines[30:]]), MAKE).split("\n")
    assert odd in shown and lines[15] not in shown


@pytest.mark.parametrize(
    "line",
    [
        "      Adding dependency{} v1.0.0",
        "Installing library{} 1.0",
        "Setting up library{} (1.0) ...",
        "adding 'shop/module_{}.py'",
        "  inflating: shop/module_{}.py",
        "> Task :module{}:test UP-TO-DATE",
        "src/module_{}.py ██████████ 45%",
        "/dev/disk{} [########    ] 80%",
        "npm timing reifyNode:node_modules/a{} Completed in 9ms",
        " ✔ Container shop-{}  Recreated   0.1s",
        "  ✓ library{} 1.2 → 2.0 (3ms)",
        "  ✓ table_{} has 12 rows",
    ],
)
def test_what_the_command_was_run_to_learn_stays_however_many_lines_it_takes(line):
    text = "\n".join([*(f"Downloading a{n}.zip" for n in range(30)), *(line.format(n) for n in range(40))])
    assert view(text, MAKE).endswith(text[text.index(line.format(0)) :])


def test_a_pass_stays_where_a_warning_follows_it():
    lines = [f"ok {n} - adds an item to the cart" for n in range(60)]
    lines[30] += "\n# Warning: the connection was left open"
    assert lines[30] in view("\n".join(lines), MAKE)
