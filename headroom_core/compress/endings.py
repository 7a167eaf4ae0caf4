"""How a call ended, as the client's wrapper tells it. What the command itself printed is never taken for that."""

import re

from headroom_core.compress.intent import intent_of
from headroom_core.compress.wrappers import RESULT_FIELD, inside
from headroom_core.wire.call import Call

_IN_THE_WRAPPER = re.compile(
    r"^(?:(?:Process exited with code|Exit [Cc]ode:?) |<(?:returncode|exit_code)>)(?P<code>-?\d+)"
    r"|^Signal: (?P<signal>\w+)"
    r"|^(?P<running>(?:Process|Script) running|<status>running|Background PIDs: \d)"
    r"|^(?P<failed>Script (?:failed|terminated)|<status>(?:failed|killed)|Error: (?!\(none\)))",
    re.M,
)
_IN_A_RESULT_OBJECT = re.compile(
    rf'[{{,]\s*+(?:"exit_code": ?(?P<code>-?\d+)|(?P<running>"session_id": ?\d+))'
    rf'(?=\s*+\}}|,\s*+(?:{RESULT_FIELD}|"output"|"duration_seconds"))'
)
"""In an output's string these quotes are escaped, so it finds the client's fields even where the object was cut."""


def ending_of(call: Call, result: str, *, is_error: bool) -> str:
    """Returns words such as "exit code 1", "still running" or "failed", or "" if the client does not say.

    `result` is the original. A script that ran several commands has an ending for each.
    """
    start, end = inside(result)
    found = list(_IN_THE_WRAPPER.finditer(f"{result[:start]}\n{result[end:]}"))
    is_scripted = isinstance(call.arguments, str) or intent_of(call).job
    if (is_scripted or result.startswith('{"output"')) and not any(each["code"] for each in found):
        found += _IN_A_RESULT_OBJECT.finditer(result)
    endings = list(dict.fromkeys(map(_words, found)))
    if is_error and endings in ([], ["exit code 0"]):
        endings.append("failed")
    return ", ".join(endings)


def _words(found: re.Match[str]) -> str:
    match found.lastgroup:
        case "code":
            return f"exit code {found['code']}"
        case "signal":
            return f"signal {found['signal']}"
        case "running":
            return "still running"
    return "failed"
