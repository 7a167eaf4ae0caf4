"""What a log line is, judged by its form and never by the tool that printed it.

A line is noise only if a rule here says so. A line that matches no rule is unknown, and unknown lines stay.
"""

import re
from collections.abc import Iterator
from enum import Enum


class Signal(Enum):
    """The value is how a gap note describes such lines."""

    PASSED = "passing tests"
    PROGRESS = "progress"
    TOTAL = "totals"
    FAILURE = "failures"
    WARNING = "warnings"
    FRAME = "stack frames"
    MENTION = "possible failures"
    UNKNOWN = "similar lines"


NOISE = (Signal.PASSED, Signal.PROGRESS)
URGENT = (Signal.FAILURE, Signal.TOTAL)

CLOCK = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
LEVEL = r"(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|FATAL|CRITICAL|SEVERE)\b"
_TAG = (
    rf"\[?{CLOCK}\]?|\[[\w:./@ -]{{1,40}}\]|#\d+ [\d.]+(?= )|[\w@/.-]{{1,40}}(?::[\w-]{{1,40}}){{1,2}}:(?= )|\d+[\t→]"
)
_ROUTINE = r"(?!\[(?:ERROR|WARN|FATAL|FAIL))"
_START = rf"(?:\s*+{_ROUTINE}(?:{_TAG})){{0,3}}\s*+"
"""Task names, clocks and the like, in front of what a line says."""

_PASSED = r"""
    (?:---\ )?(?:PASS|PASSED)\b(?!\s*$) | ok\s+(?:\d|\S+\s+(?:[\d.]+s|\(cached\))) | [✓✔√]\s | ===\ (?:RUN|PAUSE|CONT|NAME)\b
  | \?\s+\S+\s+\[no\ test\ files\] | \[\ +(?:RUN|OK)\ +\]
  | \S+::\S.*\ PASSED\b | .*\ \.\.\.\ ok\s*$ | (?:\S+\ )?[.sx]{3,}\s*(?:\[\ *\d+%\])?\s*$ | \S+\ [.sx]+\s+\[\ *\d+%\]
  | \d+/\d+\ Test\ +\#\d+:.*\ Passed\b
"""
_PROGRESS = r"""
    (?:Downloading|Downloaded|Compiling|Checking|Fresh|Collecting|Unpacking|Extracting|Fetching|Adding|Linking)\ (?:from\ )?[\w@./:-]
  | (?:Requirement\ already\ satisfied|Using\ cached|Preparing\ to\ unpack|Selecting\ previously|Setting\ up|Processing\ triggers)\b
  | (?:Get|Hit|Ign):\d+\ | \(Reading\ database | go:\ downloading | Progress\b.*\d | npm\ (?:http|timing|sill)\b
  | (?:remote:\ )?(?:Enumerating|Counting|Compressing|Receiving|Resolving|Updating|Writing)\ (?:objects|deltas|files):
  | [0-9a-f]{12}:\ (?:Pull|Wait|Verif|Download|Already) | \#\d+\ (?:sha256:|extracting|transferring|resolve|CACHED|DONE)
  | (?:\[\ *\d+%\]|\[\d+/\d+\])\ (?:Building|Compiling|Linking|Built|Generating)\b
  | (?:copying|creating|inflating:|adding)\ \S+(?:\ ->\ \S+)?\s*$
  | .{0,60}(?:[━█▓▒░]{5}|\[[=#]{3,}>?[ .-]*\]).*\d
"""
_TOTAL = r"""
    \b\d+\ (?:passed|failed|passing|failing|errors?|warnings?|problems?|vulnerabilit|skipped|tests?\ (?:run|failed))
  | \b(?:Tests|Test\ Suites|Tests\ run):\ +\d | test\ result: | \bRan\ \d+\ test | BUILD\ (?:SUCCESS|FAIL)
  | \b[Ee]xit(?:ed|ing)?\ (?:with\ )?(?:code|status):?\ -?\d
"""
_FAILURE = r"""
    \b(?:ERROR|FAIL(?:ED|URES?)?|FATAL|CRITICAL|SEVERE|PANIC|ERRORS)\b | \bERR[!_] | \#\#\[error\] | ^\s*(?:E\ {2,}|not\ ok\b|[●✕✗✘✖×❌⨯]\ )
  | (?<![\w/.-])(?:[Ee]rror|[Ff]atal|[Ff]ailed|panic|erreur|Fehler|错误|エラー|ошибка)(?:\ ?\[[\w-]+\]|\ [A-Z]+\d+)?\ ?[:：]
  | (?:Error|Exception|Failure)(?::|\s*$) | ^\s*(?:error|Failed)\ | \bTraceback\ \( | \bCaused\ by: | \bpanicked\ at\b
  | Segmentation\ fault | undefined\ reference | \*\*\*\ | (?:level|severity)"?[=:]\ ?"?(?:error|fatal) | \d+:\d+\s+error\s
  | ^\s*(?:Expected|Received|Actual)\b.{0,20}: | \b[Aa]ssertion\b.*\bfailed | npm\ error | ^_{3,}\ .+\ _{3,}$
"""
_WARNING = r"\bWARN(?:ING)?\b | (?<![\w/.-])[Ww]arn(?:ing)?\b | Warning: | \b[Dd]eprecated\b | 警告"
_FRAME = r"""^\s+(?:at\ \S|File\ ".*",\ line\ \d|\S+:\d+\ \+0x|\d+:\ +\S+::|from\ \S+:\d+:in\ )|^\#\d+\ +0x"""
_MENTION = r"""(?ix)(?<![\w/.-])(?:errors?|fail(?:s|ed|ure|ing)?|fatal|exception|cannot|can't|could\ not|couldn't|unable\ to|denied
  |refused|timed\ out|not\ found|no\ such|invalid|unexpected|missing|abort(?:ed|ing)?|killed|crash(?:ed)?|conflict|forbidden
  |unauthorized|mismatch|(?:HTTP|status)\W{0,3}[45]\d\d)(?![\w/-]|\.\w)"""

_ANY_TROUBLE = re.compile(r"err|fail|fatal|warn|panic|deprecated")
_RULES = (
    # A passing test may have "error" in its name, so it is recognised first.
    (Signal.PASSED, re.compile(rf"{_START}(?x:{_PASSED})").match),
    (Signal.TOTAL, re.compile(_TOTAL, re.X).search),
    (Signal.FAILURE, re.compile(_FAILURE, re.X).search),
    (Signal.WARNING, re.compile(_WARNING, re.X).search),
    (Signal.FRAME, re.compile(_FRAME, re.X).match),
    (Signal.MENTION, re.compile(_MENTION).search),
    (Signal.PROGRESS, re.compile(rf"{_START}(?x:{_PROGRESS})").match),
)
_JUDGED_CHARS = 400


def signal_of(line: str) -> Signal:
    line = line[:_JUDGED_CHARS]
    for signal, matches in _RULES:
        if matches(line):
            return signal
    return Signal.UNKNOWN


def must_stay(text: str) -> Iterator[int]:
    """The lines, from 0, that stay in view even if the model has seen them before."""
    return (n for n, line in enumerate(text.split("\n")) if signal_of(line) in URGENT or line.startswith("[view omits"))
