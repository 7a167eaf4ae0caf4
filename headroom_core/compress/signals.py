"""What a log line is, judged by its form and never by the tool that printed it.

A line is noise only if a rule here says so. A line that matches no rule is unknown, and unknown lines stay.
"""

import re
from enum import Enum, auto


class Signal(Enum):
    PASSED = auto()
    NO_TESTS = auto()
    """A package that had none to run, which must not read as a pass."""
    PROGRESS = auto()
    TOTAL = auto()
    FAILURE = auto()
    WARNING = auto()
    FRAME = auto()
    MENTION = auto()
    """It has a word that often means trouble."""
    UNKNOWN = auto()


URGENT = (Signal.FAILURE, Signal.TOTAL)

_CLOCK = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_TAG = rf"\[?{_CLOCK}\]?|\[[\w:./@% -]{{1,40}}+\]|#\d+ [\d.]+(?= )|(?:[\w@/.-]{{1,40}}+:){{2,3}}(?= )|\d++[\t→]"
_START = rf"(?:\s*+(?!\[(?:ERROR|WARN|FATAL|FAIL))(?:{_TAG})){{0,3}}\s*+"
"""Task names, clocks and the like, in front of what a line says."""

_PASSED = r"""
    (?:---\ )?PASS(?:ED)?\b(?!\s*$|.*\bFAIL(?:ED)?\b) | ok\s+(?:\d|\S+\s+(?:[\d.]+s|\(cached\))\s*$)
  | ===\ (?:RUN|PAUSE|CONT)\b | Passed\ \S+\ \[ | \S++\ >\ .*\ PASSED\s*$
  | (?<=\s)[✓✔√]\s | [✓✔√]\s.*\d\ ?m?s\)?\s*$ | \[\ +(?:RUN|OK)\ +\]
  | [^\s:]++::.*\ PASSED\b | (?:test|\w++\ \().*\ \.\.\.\ ok\s*$ | \d+/\d+\ Test\ +\#\d+:.*\ Passed\b
  | (?:\S++\ )?[.sx]++\s++\[\ *\d+%\]\s*$ | \.{20,}+\s*$
"""
_NO_TESTS = r"(?:ok|\?)\s.*\[no\ test(?:\ files|s\ to\ run)\]"
_PROGRESS = r"""
    (?:Download(?:ing|ed)|Compiling|Checking|Fresh|Unpacking|Extracting|Fetching|Adding|Installing|Setting\ up)
        \ (?:from\ \S+\ )?(?:\S++\ [v(]*\d|\S*[/:]\S|\S*\d)
  | (?:Requirement\ already\ satisfied:|Using\ cached|Preparing\ to\ unpack|Selecting\ previously|Processing\ triggers)
  | Collecting\ \S++(?:\ \(from\ .*)?\s*$ | (?:Get|Hit):\d+\ | \(Reading\ database | go:\ downloading | Progress\b.*\d
  | npm\ (?:http|timing|sill)\b | [0-9a-f]{12}:\ (?:Pull|Wait|Verif|Download|Already)
  | (?:remote:\ )?(?:Enumerating|Counting|Compressing|Receiving|Resolving|Updating|Writing)\ (?:objects|deltas|files):
  | \#\d+\ (?:sha256:|extracting|transferring|resolve|CACHED|DONE) | >\ Task\ \S+\ (?:UP-TO-DATE|NO-SOURCE|FROM-CACHE)
  | (?:\[\ *\d+%\]|\[\d+/\d+\])\ (?:Building|Compiling|Linking|Built|Generating)\b
  | (?:copying|creating|inflating:|adding)\ \S++(?:\ ->\ \S+)?\s*$
  | [^━█\[]{0,60}+(?:[━█]{5}|\[[=\#]{3,}+>?[ .-]*+\]).*\d(?:%|\ ?[kKMG]i?B)
"""
_TOTAL = r"""
    \d\ (?:passed|failed|passing|failing|errors?|warnings?|problems?|vulnerabilit\w+|skipped|tests?\ (?:run|failed))\b
  | Test(?:s|\ Suites|s\ run):\ +\d | test\ result: | Ran\ \d+\ test | BUILD\ (?:SUCCESS|FAIL)
  | xit(?:ed|ing)?\ (?:with\ )?(?:code|status):?\ -?\d | \d\ (?:tokens|lines|characters)\ truncated
"""
_FAILURE = r"""
    \b(?: (?:ERRORS?|FAIL(?:ED|URES?)?|FATAL|CRITICAL|SEVERE|PANIC)\b | ERR[!_] | Traceback\ \( | Caused\ by:
        | panicked\ at | Segmentation\ fault | undefined\ reference | npm\ error | [Aa]ssertion\b.{0,80}\bfailed
        | (?<![/.-])(?:[Ee]rror|[Ff]atal|[Ff]ailed|Failure|panic|erreur|Fehler|errore?|erro|[Оо]шибка)
          (?:\ ?\[[\w-]+\]|\ [A-Z]+\d+)?\ ?: )
  | (?:Error|Exception|Failure)(?::|\s*$) | \#\#\[error\] | :\ \*\*\*\  | \.\.\.\ ?Failed | \d\s++error\s\s
  | l(?:evel|vl)"?[=:]\ ?"?(?:error|fatal) | (?:错误|錯誤|エラー|오류)\ ?[:：]
"""
_OPENS_FAILURE = r"""
    E\ {2,} | e:\ | E:\ | not\ ok\b | [●✕✗✘✖×❌⨯]\ | _{3,}+\ \S | (?:error|Failed)\ | \d++\)\ \S.*[:)]\s*$
  | (?:Expected|Received|Actual|expected|got)\b.{0,20}: | \S+\.\w++[:(]\d++[:,]\d++\)?:\ (?!(?i:note|warn|info|警告))
"""
_WARNING = r"\bWARN(?:ING)?\b | (?<![\w/.-])[Ww]arn(?:ing|ung)?\b | Warning: | \b[Dd]eprecated\b | 警告"
_FRAME = r"""\s++(?:at\ \S.*[\d)]|File\ ".*",\ line\ \d|\S+:\d+\ \+0x|\d+:\ +\S+::|from\ \S+:\d+:in\ )|\#\d+\ +0x"""
_MENTION = r"""(?i:
    (?<![\w/.-])(?:errors?|fail(?:s|ed|ure|ing)?|fatal|exception|cannot|can't|could\ ?n[o']t|unable\ to|denied|refused
      |timed\ out|not\ found|no\ such|invalid|unexpected|missing|abort(?:ed|ing)?|killed|crash(?:ed)?|conflict
      |forbidden|unauthorized|mismatch|(?:http(?:/[\d.]+)?|status(?:_?code)?|(?:get|post|put)\ \S++)\W{1,3}[45]\d\d
    )(?![\w/-]|\.\w))
"""
# Searching is slow, and most lines have none of these. Each branch of a rule that searches has to contain one.
_STEMS = re.compile(
    r"err|fail|fatal|warn|panic|pass|test|exit|except|crit|severe|traceback|caused|segm|undef|problem|vulner|skipped"
    r"|build s|deprec|not |n't|unable|denied|refused|timed|no such|invalid|unexp|missing|abort|kill|crash|conflict"
    r"|forbid|truncated|unauth|mismatch|\*\*\*|fehler|шибка|误|誤|エラー|오류|警告|[ =:][45]\d\d\b"
)


def _rule(pattern: str, start: str = "") -> re.Pattern[str]:
    return re.compile(f"{start}(?x:{pattern})")


# The first that matches wins. A passing test may have "error" in its name, so it comes before the failures.
_RULES = (
    (Signal.PASSED, _rule(_PASSED, _START).match, False),
    (Signal.NO_TESTS, _rule(_NO_TESTS).match, False),
    (Signal.FRAME, _rule(_FRAME).match, False),
    (Signal.TOTAL, _rule(_TOTAL).search, True),
    (Signal.FAILURE, _rule(_FAILURE).search, True),
    (Signal.FAILURE, _rule(_OPENS_FAILURE, _START).match, False),
    (Signal.WARNING, _rule(_WARNING).search, True),
    (Signal.MENTION, _rule(_MENTION).search, True),
    (Signal.PROGRESS, _rule(_PROGRESS, _START).match, False),
)
_ANCHORED_RULES = tuple(rule for rule in _RULES if not rule[2])
_JUDGED_CHARS = 300
_LEVEL = r"(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|FATAL)\b"
# After a line number, a container's name or an access log's address. A table's clock comes later in its row.
_RECORD = re.compile(
    rf'(?: | *+\d++[\t→]|[\w.-]++ ++\| |\S++ \S++ \S++ (?=\[))?(?:\[|(?:time|ts)="?)?'
    rf"(?:(?:[A-Z][a-z]{{2}} ++\d++ |\d\d/\w++/\d{{4}}[: ]|[IWEF]\d{{4}} )?{_CLOCK}|level=\w|{_LEVEL})"
)


def signal_of(line: str) -> Signal:
    line = line[:_JUDGED_CHARS]
    for signal, matches, _ in _RULES if _STEMS.search(line.lower()) else _ANCHORED_RULES:
        if matches(line):
            return signal
    return Signal.UNKNOWN


def is_record(line: str) -> bool:
    """Whether a logger wrote the line: it opens with a clock or a level."""
    return _RECORD.match(line) is not None
