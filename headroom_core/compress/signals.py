"""What a line of output says, judged by its form. This table is the only vocabulary of failure, and of noise.

A line is noise only if a row here says so. A line that matches no row is unknown, and unknown lines stay.

Before adding a row of noise, ask what a user could have run the command to learn: which dependency changed, what an
archive holds, whether any test ran. Then match the line to its end, so that a remark on it makes it another line.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from itertools import compress, repeat
from operator import contains


class Signal(Enum):
    PASSED = auto()
    """A test that passed."""
    TICKED = auto()
    """A line with a tick: a test, or a step of a job."""
    REMARK = auto()
    """A pass with something to add: it was retried, it leaked, it changed a version."""
    NO_TESTS = auto()
    """A package that had none to run, which must not read as a pass."""
    UP_TO_DATE = auto()
    """Work that was not done again, which must not read as progress."""
    FRAME = auto()
    """A line of a stack trace."""
    STOP = auto()
    """A line that says that a whole run or step has failed."""
    TOTAL = auto()
    FAILED_TEST = auto()
    FAILED_FIELD = auto()
    """A member of a JSON object that says that something has failed."""
    FAILURE = auto()
    ANSWER = auto()
    """A line of a plan or of a tree of dependencies."""
    WARNING = auto()
    MENTION = auto()
    """A line with a word that often means trouble."""
    PROGRESS = auto()
    UNKNOWN = auto()

    __hash__ = object.__hash__  # Enum's own is written in Python, and a log asks for it several times a line.


FAILURES = frozenset([Signal.STOP, Signal.FAILED_TEST, Signal.FAILED_FIELD, Signal.FAILURE])
URGENT = FAILURES | {Signal.TOTAL}
"""The lines that are shown however often they were seen."""
TROUBLE = FAILURES | {Signal.WARNING, Signal.MENTION}
NOISE = {
    Signal.PASSED: "passing tests",
    Signal.TICKED: "ticked lines",
    Signal.NO_TESTS: "packages with no tests run",
    Signal.UP_TO_DATE: "already up to date",
    Signal.PROGRESS: "progress",
}
"""The sorts of noise, and what a gap note calls each. The words have to be true of every line of that sort."""

CLOCK = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"


@dataclass(frozen=True, eq=False)
class SignalRow:
    signal: Signal
    tool: str
    """A program that prints such lines. The row applies to the output of any."""
    pattern: str
    """A leading `^` stands after any indentation, clock, line number or task name."""
    example: str


def _rows(signal: Signal, *rows: tuple[str, str, str]) -> list[SignalRow]:
    return [SignalRow(signal, *row) for row in rows]


_WORD_START = r"(?<![\w/.-])"
_WORD_END = r"(?![\w/-]|\.\w)"
_TROUBLE_WORDS = (
    *("error", "errors", "fail", "fails", "failed", "failure", "failing", "fatal", "exception", "panic", "critical"),
    *("cannot", "can't", "could not", "couldn't", "unable to", "denied", "refused", "forbidden", "unauthorized"),
    *("timed out", "timeout", "not found", "no such", "no match", "invalid", "unexpected", "missing", "mismatch"),
    *("abort", "aborted", "aborting", "killed", "crash", "crashed", "conflict", "exceeded", "unhealthy"),
)
_TRANSLATED_ERRORS = ("erreur", "Fehler", "errore", "erro", "ошибка", "错误", "錯誤", "エラー", "오류")
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_BAD_STATUS = rf"\W{{1,4}}[45]\d\d{_WORD_END}"
_SIZE = r"[\d.]++ ?(?:[kKMG]i?B|B|bytes)"
_STEPS = ("Downloading", "Downloaded", "Compiling", "Checking", "Unpacking", "Extracting", "Fetching")
_SUBJECT = (
    r"(?:from \S+ )?+(?:\S++ v?\d\S*+|\S++ \(\d\S*\)|(?=\S*(?:[/:]\S|\d))\S++)"
    rf"(?: \({_SIZE}(?: at {_SIZE}/s)?\))?+(?: ?\.\.\.)?+(?: (?i:done|ok)\.?)?\s*$"
)
"""All that follows the verb of a step: a name and a version, or a path, and at most a size."""
_GRADLE_CHORE = r"^> Task \S*:(?:(?:compile|process|generate|merge|pre|check(?=\w+Metadata))[A-Z]\w*|\w*[cC]lasses|jar)"

# The first row that matches wins. A passing test may have "error" in its name, so passes come before failures.
ROWS = (
    *_rows(
        Signal.PASSED,
        ("go test, jest", r"^(?:--- )?PASS(?:ED)?\b(?!\s*$|.*\bFAIL(?:ED)?\b)", "--- PASS: TestErrors (0.01s)"),
        ("go test", r"^ok\s+\S+\s+[\d.]+s\s*$", "ok  \texample.com/shop\t0.512s"),
        ("TAP", r"^ok \d", "ok 7 - saves the cart"),
        ("dotnet test", r"^Passed \S+ \[", "  Passed Cart.Total [3 ms]"),
        ("Gradle", r"^\S++ > .* PASSED\s*$", "CartTest > total() PASSED"),
        ("GoogleTest", r"\[ +OK \] ", "[       OK ] Cart.Total (0 ms)"),
        ("pytest -v", r"^[^\s:]++::.* PASSED\s*+(?:\[[ \d%/]++\]\s*)?$", "t.py::test_failure_modes PASSED [ 10%]"),
        ("pytest", r"^(?:\S+\.py )?\.++\s++\[ *\d+%\]\s*$", "tests/test_cart.py ........    [  6%]"),
        ("unittest", r"^\.{20,}+\s*$", "........................"),
        ("cargo test, unittest", r"^(?:test|\w++ \()(?:(?! \.\.\. ).)*+ \.\.\. ok\s*$", "test parses_errors ... ok"),
        ("CTest", r"^\d+/\d+ Test +#\d+:.* Passed +[\d.]+ sec\s*$", " 6/90 Test  #6: queue ....   Passed 0.01 sec"),
        ("bun test", r"^\(pass\) ", "@shop/cart test: (pass) reports an error [2.00ms]"),
    ),
    *_rows(
        Signal.TICKED,
        ("jest, gh run", r"^(?<=\s)[✓✔√]\s", "    ✓ reports an error"),
        ("node --test", r"^[✓✔√]\s.*\d ?m?s\)?\s*$", "✔ reports an error (3.1ms)"),
    ),
    *_rows(
        Signal.NO_TESTS,
        ("go test", r"^\?\s.*\[no test files\]", "?   \tshop\t[no test files]"),
        ("go test", r"^ok\s.*\[no tests to run\]", "ok  \tshop\t0.1s [no tests to run]"),
    ),
    *_rows(
        Signal.FRAME,
        ("Node.js, Java", r"^(?<=\s)at \S.*[\d)]", "    at Object.x (a.test.js:2:103)"),
        ("Python", r'^File ".*", line \d', '  File "a.py", line 3, in f'),
        ("Go", r"^\S+:\d+ \+0x", "\t/src/cart.go:12 +0x1d"),
        ("Rust", r"^\d+: +\S+::", "   3: core::panicking::panic_fmt"),
        ("Ruby", r"^from \S+:\d+:in ", "\tfrom cart.rb:3:in 'total'"),
        ("gdb", r"^#\d+ +0x", "#1  0x00005555 in total ()"),
    ),
    *_rows(
        Signal.STOP,
        ("pytest, jest", r"[1-9]\d*+ fail(?:ed|ing|ures?)\b", "==== 2 failed, 9 passed in 0.1s ===="),
        ("mypy, tsc", r"[1-9]\d*+ errors?\b", "Found 231 errors in 9 files"),
        ("node --test", r"[#ℹ] fail [1-9]", "# fail 3"),
        ("Maven, dotnet test", r"Fail(?:ed|ures): ++[1-9]", "Tests run: 9, Failures: 1"),
        ("any", r"xit(?:ed|ing)? (?:with )?(?:code|status):? -?[1-9]", "Process completed with exit code 2."),
        ("GitHub Actions", r"##\[error\]", "##[error]The job was not started"),
        ("Maven, Gradle", r"BUILD FAIL", "[INFO] BUILD FAILURE"),
        ("make", r": \*\*\* ", "make: *** [Makefile:2: all] Terminated"),
        ("go test", r"^FAIL\s*$", "FAIL"),
    ),
    *_rows(
        Signal.TOTAL,
        ("pytest, mocha", r"\d pass(?:ed|ing)\b", "9 passed in 0.1s"),
        ("RSpec", r"\d fail(?:ed|ing|ures?)\b", "412 examples, 0 failures"),
        ("vitest", r"\d skipped\b", "  ✓ src/a.test.ts (5 tests | 2 skipped) 3ms"),
        ("any", r"\d errors?\b", "0 errors"),
        ("gcc", r"\d warnings?\b", "3 warnings generated."),
        ("ESLint", r"\d problems?\b", "7 problems"),
        ("npm audit", r"\d vulnerabilit", "found 0 vulnerabilities"),
        ("nextest", r" test(?<=\d test)s? (?:run|failed)\b", "Summary: 12 tests run"),
        ("jest, Maven", r"Test(?:s| Suites|s run): +\d", "Tests run: 9, Failures: 0"),
        ("cargo test", r"test result:", "test result: ok."),
        ("unittest", r"Ran \d+ test", "Ran 9 tests in 0.1s"),
        ("Maven, Gradle", r"BUILD SUCCESS", "[INFO] BUILD SUCCESS"),
        ("node --test", r"^[#ℹ] (?:pass|fail) \d", "# pass 12"),
        ("dotnet test", r"Passed: +\d", "Passed:    12"),
        ("Maven, jest, CTest", r"\b[Nn]o tests? (?:to run|ran|(?:were |files )?found)", "[INFO] No tests to run."),
        ("Maven", r"Tests are skipped", "[INFO] Tests are skipped."),
        ("Gradle", r"^> Task \S*:(?:test\w*+(?<!Classes)|\w+Test) [A-Z]{2}(?<!FA)", "> Task :billing:test NO-SOURCE"),
        ("any", r"xit(?:ed|ing)? (?:with )?(?:code|status):? 0", "Process exited with code 0"),
        ("Codex", r"\d (?:tokens|lines|characters) truncated", "…104598 tokens truncated…"),
    ),
    *_rows(
        Signal.FAILED_TEST,
        ("pytest, go test", r"\bFAIL(?:ED)?\b", "t.py::test_says[a PASSED b] FAILED [ 1%]"),
        ("TAP", r"^not ok\b", "not ok 3 - saves the cart"),
        ("dotnet test", r"^Failed \S++ \[", "  Failed Cart.Total [3 ms]"),
        ("jest", r"^[●✕✗✘✖×❌⨯] (?!Console\s*$)", "  ● cart › adds an item"),
        ("bun test", r"^\(fail\) ", "(fail) adds an item [2.00ms]"),
        ("gh run", r"^X \S.* \(ID \d", "X lint in 41s (ID 86920591930)"),
    ),
    *_rows(
        Signal.FAILED_FIELD,
        ("JSON", r'"(?i:(?:is_?)?(?:ok|success|succeeded|passed|healthy|valid|ready))": ?false', '"ok":false'),
        ("JSON", r'(?i:status|code)": ?"?[45]\d\d\b', '"statusCode":503'),
        ("JSON", r'(?i:"rc|exit_?(?:code|status)|return_?code)": ?-?[1-9]', '"exit_code":2'),
        (
            "JSON",
            r'"(?i:err|errors?|exception|failures?|stack(?:_?trace)?)": ?+(?!null|false|0|""|\[\]|\{\})',
            '"error":"no disk"',
        ),
    ),
    *_rows(
        Signal.FAILURE,
        ("any logger", r"\bERR(?:ORS?\b|[!_])", "10:00:00 ERROR no disk"),
        *(("any logger", rf"\b{level}\b", f"{level} no disk") for level in ("FATAL", "CRITICAL", "SEVERE", "PANIC")),
        ("pytest, Gradle", r"\bFAILURES?\b", "======== FAILURES ========"),
        ("logfmt", r'l(?:evel|vl)"?[=:] ?"?(?:error|fatal)', "level=error msg=stopped"),
        ("rustc, tsc", r"\b(?<![/.-])[Ee]rror(?: ?\[[\w-]+\]| [A-Z]+\d+)? ?:", "error[E0308]: mismatched types"),
        ("git", r"\b(?<![/.-])[Ff]atal ?:", "fatal: cache is corrupt"),
        ("any", r"\b(?<![/.-])[Ff]ailed ?:", "Upload failed: no disk"),
        ("Go", r"\b(?<![/.-])panic ?:", "panic: index out of range"),
        *(("gcc, javac", rf"(?i)(?<![a-z]){word} ?[:：]", f"a.c:3: {word}: x") for word in _TRANSLATED_ERRORS),
        ("Python, Node.js", r"Error(?::|\s*$)", "TypeError: total is not a function"),
        ("Java", r"Exception(?::|\s*$)", "java.lang.NullPointerException"),
        ("GoogleTest", r"Failure(?::|\s*$)", "cart_test.cc:12: Failure"),
        ("Python", r"Traceback \(", "Traceback (most recent call last):"),
        ("Java", r"Caused by:", "Caused by: no disk"),
        ("Rust", r"panicked at", "thread 'main' panicked at src/lib.rs:47:25"),
        ("sh", r"Segmentation fault", "Segmentation fault"),
        ("sh", r"core dumped", "Aborted (core dumped)"),
        ("sh", r"(?:command|:) not found\s*(?::|$)", "sh: 1: protoc: not found"),
        ("sh", r"(?:^|\d )Killed\b", "run.sh: line 1:  2211 Killed   node build.js"),
        ("ld", r"undefined reference", "a.o: undefined reference to `total'"),
        ("npm", r"npm error", "npm error code ERESOLVE"),
        ("go test", r"DATA RACE", "WARNING: DATA RACE"),
        ("Node.js", r"[Oo]ut of memory", "JavaScript heap out of memory"),
        ("C", r"[Aa]ssertion\b.{0,80}\bfailed", "cart.c:3: Assertion `n > 0' failed."),
        ("pre-commit", r"\.\.\. ?Failed", "ruff.............Failed"),
        ("ESLint", r"\d\s++error\s\s", "  3:7  error  'x' is never used"),
        ("CTest", r"\*\*\*(?:Timeout|Exception|Failed)", " 7/90 Test  #7: queue ....***Timeout 60.01 sec"),
        ("pytest", r"^E  ", "E   DeprecationWarning: old_api"),
        ("pytest", r"^___++ \S", "________ test_total ________"),
        ("apt, Kotlin", r"^[Ee]: ", "E: Package 'x' has no installation candidate"),
        ("yarn", r"^error ", "error Command did not finish."),
        ("any", r"^Failed ", "Failed to execute goal"),
        ("mocha", r"^\d++\) \S.*[:)]\s*$", "  1) adds an item:"),
        ("jest", r"^(?:Expected|Received|Actual|expected|got)\b.{0,20}:", "    Received: 5"),
        ("go, tsc", r"^\S+\.\w++[:(]\d++[:,]\d++\)?: (?!(?i:note|warn|info|警告))", "./main.go:9:2: undefined: cart"),
    ),
    *_rows(
        Signal.ANSWER,
        ("Terraform", r"# \S.* (?:will|must) be \w", "  # aws_db_instance.main will be destroyed"),
        ("Pulumi", r"Previewing (?:update|destroy)", "Previewing update (prod):"),
        ("Maven, Gradle", r"^[| ]*+[+\\]-++ \S+:\S", "[INFO] |  +- org.slf4j:slf4j-api:jar:2.0.9:compile"),
    ),
    *_rows(
        Signal.WARNING,
        ("any logger", r"\bWARN(?:ING)?\b", "10:00:00 WARN slow query"),
        ("gcc, npm", rf"{_WORD_START}[Ww]arn(?:ing|ung)?\b", "a.c:2:19: warning: unused variable"),
        ("Python", r"Warning:", "a.py:3: UserWarning: old"),
        ("any", r"\b[Dd]eprecated\b", "glob@7 is deprecated"),
        ("gcc, translated", r"警告", "a.c:2:1: 警告: 未使用"),
    ),
    *_rows(
        Signal.MENTION,
        *(("any", rf"(?i){_WORD_START}{word}{_WORD_END}", f"Fetching a.zip ({word})") for word in _TROUBLE_WORDS),
        ("kubectl", r"CrashLoop", "api-0  0/1  CrashLoopBackOff"),
        ("any server", rf"(?i){_WORD_START}http(?:/[\d.]+)?{_BAD_STATUS}", '"GET /cart HTTP/1.1" 503 12'),
        ("any server", rf"(?i){_WORD_START}status(?:_?code)?{_BAD_STATUS}", "status=404"),
        *(("any server", rf"{method} \S++{_BAD_STATUS}", f"{method} /cart -> 500") for method in _METHODS),
    ),
    *_rows(
        Signal.UP_TO_DATE,
        ("go test", r"^ok\s+\S+\s+\(cached\)\s*$", "ok  \texample.com/shop\t(cached)"),
        ("cargo", r"^Fresh \S++ v\d\S*+\s*$", "       Fresh log v0.4.1"),
        ("pip", r"^Requirement already satisfied: .* \(from ", "Requirement already satisfied: idna in /a (from b)"),
        ("Gradle", rf"{_GRADLE_CHORE} (?:UP-TO-DATE|FROM-CACHE)\s*$", "> Task :jar UP-TO-DATE"),
        ("Gradle", r"^> Task \S*:process\w*Resources NO-SOURCE\s*$", "> Task :api:processResources NO-SOURCE"),
        ("Prettier", r"\dms \(unchanged\)\s*$", "src/cart.ts 14ms (unchanged)"),
        ("docker pull", r"^[0-9a-f]{12}: Already exists\s*$", "a2abf6c4d29d: Already exists"),
    ),
    *_rows(
        Signal.PROGRESS,
        *(("Maven, apt, cargo", rf"^{verb} {_SUBJECT}", f"[INFO] {verb} org/a.jar (3 kB)") for verb in _STEPS),
        ("cargo, in a task", r"  (?:Compiling|Checking) \S++ v\d\S*+\s*$", "lint |   Checking log v0.4.1"),
        ("cargo, own crates", r" (?:Compiling|Checking) \S++ v\d\S*+ \((?:/|\w:\\).*\)\s*$", " Checking a v1.0 (/a)"),
        ("go test", r"^=== (?:RUN|PAUSE|CONT)\b", "=== RUN   TestTotal"),
        ("GoogleTest", r"\[ RUN +\] ", "[ RUN      ] Cart.Total"),
        ("CTest", r"^Start +\d++: \S++\s*$", "      Start  6: queue"),
        ("pip", rf"^Using cached {_SUBJECT}", "  Using cached flask-3.0.2.tar.gz"),
        ("pip", r"^Collecting \S++(?: \(from .*)?\s*$", "Collecting flask"),
        ("apt", r"^(?:Get|Hit):\d+ ", "Get:1 http://deb.debian.org/debian bookworm InRelease"),
        ("dpkg", r"^Preparing to unpack", "Preparing to unpack .../git.deb ..."),
        ("dpkg", r"^Selecting previously", "Selecting previously unselected package git."),
        ("dpkg", r"^Processing triggers", "Processing triggers for man-db"),
        ("dpkg", r"^\(Reading database", "(Reading database ... 5%"),
        ("go", r"^go: downloading \S++ \S++\s*$", "go: downloading golang.org/x/text v0.14.0"),
        ("pnpm, Maven", r"^Progress(?:: resolved| \(\d++\):) ", "Progress: resolved 12, reused 9"),
        ("npm", r"^npm http (?:fetch GET (?:200|304)|cache) (?!.*attempt)", "npm http fetch GET 200 https://a.org/b"),
        (
            "docker pull",
            r"^[0-9a-f]{12}: (?:Pulling fs layer|Waiting|Verifying Checksum|(?:Pull|Download) complete)\s*$",
            "a2abf6c4d29d: Pull complete",
        ),
        ("docker build", r"^#\d+ (?:extracting )?sha256:", "#5 sha256:a2abf6c4 1.05MB / 3.4MB 0.2s"),
        ("git", r"^(?:remote: )?\w++ (?:objects|deltas|files): +\d++% ", "Receiving objects:  42% (42/100)"),
        (
            "CMake, ninja",
            r"\] (?<=[\d%]\] )(?:(?:Building|Linking) [A-Z]\w* [a-z ]++\S*+|Compiling \w+ object \S++)\s*$",
            "[ 42%] Building C object a.o",
        ),
        ("CMake", r"%\] Built target \S++\s*$", "[ 42%] Built target cart"),
        ("setuptools", r"^copying \S++ -> (?:build[/\\]|[\w.]++-\d)\S*+\s*$", "copying a.py -> build/lib"),
        ("setuptools", r"^(?:creating|writing(?: to)?) [^\s/\\]*+[/\\]\S++\s*$", "creating build/lib"),
        ("pip", rf"^━━━━━[━╸╺ ]*+[\d.]++/{_SIZE}", "   ━━━━━━━━━━ 1.2/1.2 MB 9.1 MB/s"),
        ("tqdm", r"%\|[^|]*+\| \S++ \[[\d:]++<[\d:?]++, +[^\s\]]++\]\s*$", " 40%|██  | 4/10 [00:01<00:02, 4it/s]"),
        ("cargo, docker", r" \[(?=[=> ]{5})=*+>? *+\] +[\d.]++(?:[kMG]?B)?/\d", "Building [==>   ] 3/19"),
    ),
)

_NOT_A_PASS = re.compile(r"\d (?:failed|skipped)\b|\s(?:FAILED|ERROR)(?:\s++\[ *\d+%\])?\s*$")
_DURATION = r"\d[\d.]*+ ?+m?s\b"
_ROUTINE = rf"(?:< )?{_DURATION}|[ \d%/]++[\])]|[1-9]\d*+ tests?\)|ID \d"
_REMARK = re.compile(
    rf"\s[(\[](?!{_ROUTINE})[^()\[\]]*+[)\]]\s*$"  # in brackets at the end
    rf"|\s# (?!time=|in {_DURATION})"  # a directive or comment of TAP's
    rf"|[ (]{_DURATION}\)? ++\S"  # after the duration
    r"|[✓✔√]\s++\S.*?\s\s[A-Z]"  # a state in a column of its own
    r"|\d (?:[-=]>|→|to) v?\d++\.\d"  # a change of version
    r"|(?i:\b(?:flaky|retried|(?:retry|attempt) [#x]?\d|leaked|quarantined|with warnings|\d (?:todo|pending))\b)"
)
_REMARKED = SignalRow(Signal.REMARK, "any", _REMARK.pattern, "ok 7 - saves the cart # SKIP no database")
_TAG = (
    rf"\[?{CLOCK}\]?|\[[\w:./@% -]{{1,40}}+\]|#\d+ [\d.]+(?= )|\d++[\t→]"
    r"|(?:(?!\d)[\w@/.-]{1,40}+:){2,3}(?= )|[\w@/.-]{1,40}+ (?:test|build|lint)[\w-]*+:(?= )"
)
_TAGS = re.compile(rf"(?:\s*+(?!\[(?i:ERROR|WARN|FATAL|FAIL|SKIP|SLOW|RETRY|DRY))(?:{_TAG})){{0,3}}\s*+")
"""Task names, clocks and the like, in front of what a line says."""
_JUDGED_CHARS = 300
_LEVEL = r"(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|FATAL)\b"
# After a line number, a container's name or an access log's address. A table's clock comes later in its row,
# or before a comma, or with only numbers after it.
_RECORD = re.compile(
    rf'(?: | *+\d++[\t→]|[\w.-]++ ++\| |\S++ \S++ \S++ (?=\[))?(?:\[|(?:time|ts)="?)?'
    rf"(?:(?:[A-Z][a-z]{{2}} ++\d++ |\d\d/\w++/\d{{4}}[: ]|[IWEF]\d{{4}} )?(?>{CLOCK})"
    r"(?![,;.]\S)(?=.*[^\W\d]{2})"
    rf"|level=\w|{_LEVEL})"
)


def signal_of(line: str) -> Signal:
    """Returns what a line says."""
    row = row_of(line)
    if row is None:
        return Signal.UNKNOWN
    return row.signal


def row_of(line: str) -> SignalRow | None:
    """Returns the first row that the line matches. A line is never noise on the strength of only a part of it."""
    row = _row_of_start(line[:_JUDGED_CHARS])
    if row and row.signal in NOISE and (len(line) > _JUDGED_CHARS or "\r" in line.strip()):
        return None
    return row


def signals_in(rows: Iterable[SignalRow | None]) -> list[Signal]:
    return [row.signal if row else Signal.UNKNOWN for row in rows]


def is_record(line: str) -> bool:
    """Returns whether a logger wrote the line: it opens with a clock or a level."""
    return _RECORD.match(line) is not None


def is_failed_field(key: str, value: str) -> bool:
    """Returns whether a member of a JSON object, both parts as they are spelled, says that something has failed."""
    return _FAILED_FIELD.search(f"{key}:{value}") is not None


@lru_cache(maxsize=2_048)  # A line is judged to find a log, to fold it and to pin it, and a polled job repeats it.
def _row_of_start(line: str) -> SignalRow | None:
    tags = _TAGS.match(line)
    start = tags.end() if tags else 0
    for opens, pattern, row in compress(_MATCHERS, map(contains, repeat(line.lower()), _LITERALS)):
        if not (pattern.match(line, start) if opens else pattern.search(line)):
            continue
        if row.signal not in (Signal.PASSED, Signal.TICKED):
            return row
        if not _NOT_A_PASS.search(line):
            return _REMARKED if _REMARK.search(line) else row
    return None


def _literal_in(pattern: str) -> str:
    """Returns the longest text, in lower case, that each match of a pattern holds. It is quick to look for."""
    rest = re.sub(r"\\.|\[(?:\\.|[^\]])+\]", ".", pattern)
    while "(" in rest:
        rest = re.sub(r"\([^()]*\)", ".", rest)
    rest = re.sub(r".(?:[?*]|\{[\d,]+\})", ".", rest)
    return max(re.split(r"[.^$+]", rest), key=len).lower()


_FAILED_FIELD = re.compile("|".join(row.pattern for row in ROWS if row.signal is Signal.FAILED_FIELD))
_LITERALS = [_literal_in(row.pattern) for row in ROWS]
_MATCHERS = [(row.pattern.startswith("^"), re.compile(row.pattern.removeprefix("^")), row) for row in ROWS]
