import pytest

from headroom_core.compress.signals import NOISE, ROWS, Signal, is_record, row_of, signal_of


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row.signal.name}: {row.tool}")
def test_each_row_is_the_first_to_match_its_example(row):
    assert row_of(row.example) is row
    assert signal_of(row.example + "\r") is row.signal


@pytest.mark.parametrize(
    ("line", "signal"),
    [
        ("web:test:  PASS src/cart.test.ts", Signal.PASSED),
        ("10:00:00 [build]    Compiling serde v1.0.1", Signal.PROGRESS),
        ("Setting up libc6:amd64 (2.36-9) ...", Signal.UNKNOWN),
        ("412 examples, 1 failure", Signal.STOP),
        ("  ✓ src/a.test.ts (5 tests | 1 failed) 3ms", Signal.STOP),
        ("PASS: 3 FAIL: 1", Signal.FAILED_TEST),
        ("a.ts(1,14): error TS2322: Type 'string' is not assignable", Signal.FAILURE),
        ("bash: protoc: command not found", Signal.FAILURE),
        ("npm ERR! code 1", Signal.FAILURE),
        ("a.c:2:1: Warnung: unbenutzt", Signal.WARNING),
        ("PUT /a -> 500", Signal.MENTION),
        ("PUT /a -> 200", Signal.UNKNOWN),
        ("Adding support for coupons", Signal.UNKNOWN),
        ("✓ Fixed the rounding", Signal.UNKNOWN),
        ("  ● Console", Signal.UNKNOWN),
        ("ok 7 - saves the cart # SKIP no database", Signal.REMARK),
        ("src/errors/fail.py", Signal.UNKNOWN),
        ("ok  \tshop\t0.1s\tcoverage: 81.0%", Signal.UNKNOWN),
    ],
)
def test_lines_near_the_edge_of_a_row(line, signal):
    assert signal_of(line) is signal


@pytest.mark.parametrize("rest", [" " * 300 + "FAILED", "\rsomething else"])
def test_a_line_is_not_noise_by_its_start_alone(rest):
    assert signal_of("ok 7 - saves the cart" + rest) not in NOISE


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[INFO] started", True),
        ("Jan  1 10:43:00 host sshd[1]: accepted", True),
        ('time="2025-01-01T10:43:00Z" level=info', True),
        ("db-1  | 2025-01-01 10:43:00 ready", True),
        ('192.0.2.1 - - [01/Jan/2025:10:43:00 +0000] "GET /"', True),
        ("1041 | paid | 2025-01-01 10:43:00", False),
    ],
)
def test_records(line, expected):
    assert is_record(line) is expected
