import pytest

from headroom_core.compress.kinds.logs.signals import Signal, forms_of, is_record, signal_of, signals_of

EXAMPLES = {
    Signal.PASSED: [
        "--- PASS: TestErrorHandling (0.01s)",
        "ok  \texample.com/shop\t0.512s",
        "tests/test_a.py::test_failure_modes PASSED [ 10%]",
        "test parses_errors ... ok",
        "    ✓ reports an error (3 ms)",
        "[       OK ] Cart.Total (0 ms)",
        "web:test:  PASS src/cart.test.ts",
    ],
    Signal.NO_TESTS: ["?   \texample.com/shop\t[no test files]"],
    Signal.PROGRESS: [
        "   Compiling serde v1.0.1",
        "[INFO] Downloading from central: https://example.org/a.jar",
        "Setting up libc6:amd64 (2.36-9) ...",
        "[ 42%] Building C object a.o",
        "Receiving objects:  42% (42/100)",
    ],
    Signal.TOTAL: [
        "==== 2 failed, 9 passed in 0.1s ====",
        "Tests run: 9, Failures: 1",
        "Process completed with exit code 2.",
        "412 examples, 1 failure",
        "# fail 3",
        "  ✓ src/a.test.ts (5 tests | 1 failed) 3ms",
        "…104598 tokens truncated…",
    ],
    Signal.FAILURE: [
        "error[E0308]: mismatched types",
        "a.ts(1,14): error TS2322: Type 'string' is not assignable",
        "a.c:3:1: Fehler: »x« nicht deklariert",
        "Main.java:3: 错误: 找不到符号",
        "./main.go:9:2: undefined: cart",
        "E   DeprecationWarning: old_api",
        "t.py::test_says[a PASSED b] FAILED [ 1%]",
        "WARNING: DATA RACE",
        "run.sh: line 1:  2211 Killed   node build.js",
        "bash: protoc: command not found",
        " 7/90 Test  #7: queue ....***Timeout 60.01 sec",
        "PASS: 3 FAIL: 1",
        "make: *** [Makefile:2: all] Terminated",
        "Traceback (most recent call last):",
        "java.lang.NullPointerException",
    ],
    Signal.WARNING: ["a.c:2:19: warning: unused variable", "npm warn deprecated glob@7", "a.c:2:1: Warnung: unbenutzt"],
    Signal.FRAME: ['  File "a.py", line 3, in f', "    at Object.x (a.test.js:2:103)"],
    Signal.MENTION: ["Downloading a.zip: connection refused", '"GET /cart HTTP/1.1" 503 12', "PUT /a -> 500"],
    Signal.UNKNOWN: [
        "Adding support for coupons",
        "✓ Fixed the rounding",
        "  ● Console",
        "ok 7 - saves the cart # SKIP no database",
        "src/errors/fail.py",
        "ok  \tshop\t0.1s\tcoverage: 81.0%",
    ],
}


@pytest.mark.parametrize(("signal", "line"), [(signal, line) for signal, lines in EXAMPLES.items() for line in lines])
def test_signals(signal, line):
    assert signal_of(line) is signal_of(line + "\r") is signal


def test_judging_forms_agrees_with_judging_lines():
    lines = [line for lines in EXAMPLES.values() for line in lines] + ["PUT /a -> 200", "status=404", "\ud800 é 7"]
    assert signals_of(lines, forms_of(lines)) == list(map(signal_of, lines))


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
