"""What a log line is, judged by its form and never by the tool that printed it.

A line is noise only if a rule here says so. A line that matches no rule is unknown, and unknown lines stay.
"""

import re
from collections.abc import Callable, Sequence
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
_NOT_A_PASS = r".*(?:\d\ failed\b|\#\ (?i:skip|todo)\b|\s(?:FAILED|ERROR)(?:\s++\[\ *\d+%\])?\s*$)"
_NO_TESTS = r"(?:ok|\?)\s.*\[no\ test(?:\ files|s\ to\ run)\]"
_PROGRESS = r"""
    (?:Download(?:ing|ed)|Compiling|Checking|Fresh|Unpacking|Extracting|Fetching|Adding|Installing|Setting\ up)
        \ (?:from\ \S+\ )?+(?:\S++\ [v(]*\d|\S*[/:]\S|\S*\d)
        (?!.*(?:\.\.\.\ ?|:\ |\ -\ |\ [-=]>\ )(?!(?i:done|ok)\b)(?:\d++\ )?[^\W\d]{2,}+(?:[\s!.]*+$|\ ))  # a verdict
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
    \d\ (?:passed|failed|passing|failing|failures?|errors?|warnings?|problems?|vulnerabilit\w+|skipped
        |tests?\ (?:run|failed))\b
  | Test(?:s|\ Suites|s\ run):\ +\d | test\ result: | Ran\ \d+\ test | BUILD\ (?:SUCCESS|FAIL)
  | [\#ℹ]\ (?:pass|fail)\ \d | Passed:\ +\d
  | xit(?:ed|ing)?\ (?:with\ )?(?:code|status):?\ -?\d | \d\ (?:tokens|lines|characters)\ truncated
"""
_FAILURE = r"""
    \b(?: (?:ERRORS?|FAIL(?:ED|URES?)?|FATAL|CRITICAL|SEVERE|PANIC)\b | ERR[!_] | Traceback\ \( | Caused\ by:
        | panicked\ at | Segmentation\ fault | undefined\ reference | npm\ error | DATA\ RACE | core\ dumped
        | command\ not\ found | [Oo]ut\ of\ memory | [Aa]ssertion\b.{0,80}\bfailed
        | (?<![/.-])(?:[Ee]rror|[Ff]atal|[Ff]ailed|Failure|panic|erreur|Fehler|errore?|erro|[Оо]шибка)
          (?:\ ?\[[\w-]+\]|\ [A-Z]+\d+)?\ ?: )
  | (?:Error|Exception|Failure)(?::|\s*$) | \#\#\[error\] | :\ \*\*\*\  | \.\.\.\ ?Failed | \d\s++error\s\s
  | :\ not\ found\s*$ | (?:^|\d\ )Killed\b | \*\*\*(?:Timeout|Exception|Failed)
  | l(?:evel|vl)"?[=:]\ ?"?(?:error|fatal) | (?:错误|錯誤|エラー|오류)\ ?[:：]
"""
_OPENS_FAILURE = r"""
    E\ {2,} | e:\ | E:\ | not\ ok\b | [●✕✗✘✖×❌⨯]\ (?!Console\s*$)
  | _{3,}+\ \S | (?:error|Failed)\ | \d++\)\ \S.*[:)]\s*$
  | (?:Expected|Received|Actual|expected|got)\b.{0,20}: | \S+\.\w++[:(]\d++[:,]\d++\)?:\ (?!(?i:note|warn|info|警告))
"""
_WARNING = r"\bWARN(?:ING)?\b | (?<![\w/.-])[Ww]arn(?:ing|ung)?\b | Warning: | \b[Dd]eprecated\b | 警告"
_FRAME = r"""\s++(?:at\ \S.*[\d)]|File\ ".*",\ line\ \d|\S+:\d+\ \+0x|\d+:\ +\S+::|from\ \S+:\d+:in\ )|\#\d+\ +0x"""
_MENTION = r"""(?i:
    (?<![\w/.-])(?:errors?|fail(?:s|ed|ure|ing)?|fatal|exception|cannot|can't|could\ ?n[o']t|unable\ to|denied|refused
      |timed\ out|not\ found|no\ such|invalid|unexpected|missing|abort(?:ed|ing)?|killed|crash(?:ed)?|conflict
      |forbidden|unauthorized|mismatch|exceeded
    )(?![\w/-]|\.\w))
"""
_BAD_STATUS = r"""(?i:
    (?<![\w/.-])(?:http(?:/[\d.]+)?|status(?:_?code)?|(?:get|post|put|patch|delete)\ \S++)\W{1,4}[45]\d\d
    (?![\w/-]|\.\w))
"""
"""The only rule that looks at the value of a digit."""
_MAY_HAVE_STATUS = re.compile(_BAD_STATUS.replace("[45]", "0"), re.X)
_THREE_DIGITS = re.compile(r"000(?<=[\s=:(]000)\b")
_ZEROED = bytes.maketrans(b"123456789", b"000000000")

type _Rule = tuple[Signal, Callable[[str], object], tuple[str, ...]]


def _opens(signal: Signal, pattern: str, start: str = "") -> _Rule:
    return signal, re.compile(f"{start}(?x:{pattern})").match, ("",)


def _holds(signal: Signal, pattern: str, stems: str) -> _Rule:
    """Searching is slow, so it waits for one of the `stems`. Each branch of the pattern has to contain one."""
    return signal, re.compile(pattern, re.X).search, tuple(stems.split("|"))


# The first that matches wins. A passing test may have "error" in its name, so it comes before the failures.
_RULES = (
    _opens(Signal.PASSED, f"(?={_PASSED})(?!{_NOT_A_PASS})", _START),
    _opens(Signal.NO_TESTS, _NO_TESTS),
    _opens(Signal.FRAME, _FRAME),
    _holds(
        Signal.TOTAL,
        _TOTAL,
        " pass|passed:|fail| error| warning| problem| vulner| skipped|s run|t run|tests:|suites:|t result|ran "
        "|build s|xit| truncated",
    ),
    _holds(
        Signal.FAILURE,
        _FAILURE,
        "err|fail|fatal|critical|severe|panic|traceback|caused by|segmentation|undefined ref|data race|core dumped"
        "|not found|of memory|exception|***|killed|fehler|шибка|误|誤|エラー|오류",
    ),
    _opens(Signal.FAILURE, _OPENS_FAILURE, _START),
    _holds(Signal.WARNING, _WARNING, "warn|deprecated|警告"),
    _holds(
        Signal.MENTION,
        _MENTION,
        "error|fail|fatal|exception|not |n't|nnot|could|unable|denied|refused|timed|no such|invalid|unexp|missing"
        "|abort|killed|crash|conflict|forbid|unauth|mismatch|exceeded",
    ),
    _holds(Signal.MENTION, _BAD_STATUS, " 4| 5|=4|=5|:4|:5|\t4|\t5|(4|(5"),
    _opens(Signal.PROGRESS, _PROGRESS, _START),
)
_JUDGED_CHARS = 300
_LEVEL = r"(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|FATAL)\b"
# After a line number, a container's name or an access log's address. A table's clock comes later in its row,
# or before a comma, or with only numbers after it.
_RECORD = re.compile(
    rf'(?: | *+\d++[\t→]|[\w.-]++ ++\| |\S++ \S++ \S++ (?=\[))?(?:\[|(?:time|ts)="?)?'
    rf"(?:(?:[A-Z][a-z]{{2}} ++\d++ |\d\d/\w++/\d{{4}}[: ]|[IWEF]\d{{4}} )?(?>{_CLOCK})"
    r"(?![,;.]\S)(?=.*[^\W\d]{2})"
    rf"|level=\w|{_LEVEL})"
)


def signal_of(line: str) -> Signal:
    line = line[:_JUDGED_CHARS]
    lower = line.lower()
    for signal, matches, stems in _RULES:
        for stem in stems:  # A plain loop is twice as fast as `any` here.
            if stem in lower:
                if matches(line):
                    return signal
                break
    return Signal.UNKNOWN


def forms_of(lines: Sequence[str]) -> list[str]:
    """The lines with every digit zeroed. A long log has far fewer forms than lines, and each is judged once."""
    text = "\n".join(lines).encode(errors="surrogatepass")
    return text.translate(_ZEROED).decode(errors="surrogatepass").split("\n")


def signals_of(lines: Sequence[str], forms: Sequence[str]) -> list[Signal]:
    """The same as `signal_of` for each line."""
    known = {form: signal_of(form) for form in set(forms) if not _may_have_status(form[:_JUDGED_CHARS])}
    return [known.get(form) or signal_of(line) for line, form in zip(lines, forms, strict=True)]


def _may_have_status(form: str) -> bool:
    return _THREE_DIGITS.search(form) is not None and _MAY_HAVE_STATUS.search(form) is not None


def is_record(line: str) -> bool:
    """Whether a logger wrote the line: it opens with a clock or a level."""
    return _RECORD.match(line) is not None
