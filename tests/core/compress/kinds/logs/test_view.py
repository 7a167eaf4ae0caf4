import pytest

from headroom_core.compress import terminal
from tests.core.compress.support import bash, output, refilled, view

MAKE = bash("make")


@pytest.mark.parametrize(
    ("name", "kept", "dropped"),
    [
        ("pytest-fail", ["ValueError: Größe ungültig: 価格 37", "13 failed, 119 passed"], "test_price[80]"),
        ("jest-fail", ['-   "sum": 4,', "Cannot find module './missing'", "2 failed, 60 passed"], "adds item 30"),
        ("jest-pass", ["○ skipped totals", "2 skipped, 60 passed"], "adds item 30"),
        ("cargo-fail", ["warning: unused variable", "panicked at src/lib.rs:47:25", "2 failed"], "parses_30"),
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
    shown = view(output(name), MAKE).removeprefix(terminal.NOTE + "\n")
    assert "\n".join(refilled(shown, plain)) == plain


def test_distinct_diagnostics_all_stay():
    assert view(output("tsc-ja-crlf"), bash("npx tsc")) == output("tsc-ja-crlf")


def test_a_collector_s_stamps_go_and_each_job_is_named_once():
    lines = [
        f"{job}\tRun\t2025-01-01T10:00:{n:02}.1234567Z {job} says {n}" for job in ("lint", "test") for n in range(20)
    ]
    note, *shown = view("\n".join(lines), bash("gh run view --log")).split("\n")
    assert "first 2025-01-01T10:00:00Z, last 2025-01-01T10:00:19Z" in note
    assert shown[19:22] == ["lint says 19", "test\tRun\ttest says 0", "test says 1"]
