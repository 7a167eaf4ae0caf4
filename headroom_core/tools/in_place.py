"""Retrieval in place: the client refuses a call to our tool, and the answer takes the place of that refusal."""

import re
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from headroom_core.conversation.ledger import Entry
from headroom_core.conversation.originals import HASH
from headroom_core.read.history import Slot
from headroom_core.wire.call import Call
from headroom_core.wire.spans import loads

IN_SCRIPT = "[{name} works only as a direct call, not inside a script. Its result is at the end.]"

_NOT_A_FUNCTION = re.compile(r"TypeError: (?:\w+\.)*(\w+) is not a function(?:\n +at .*)*")
_AFTER_REFUSAL = re.compile(r"(?<=</tool_use_error>)|\n{0,2}<system-reminder>")
_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
_ARGUMENT = re.compile(rf"""["']?(\w+)["']?\s*:\s*({_STRING})""")


def refused_calls(slot: Slot, own: Collection[str]) -> list[Call]:
    """The calls to our tools that this slot holds the refusal of."""
    call = slot.call
    if call is None:
        return []
    if call.name in own:
        return [call]
    # In Codex's code mode the call may be inside a script, which then fails.
    if isinstance(call.arguments, str) and any(name in call.arguments for name in own):
        failure = _NOT_A_FUNCTION.search(slot.content)
        if failure and failure[1] in own:
            return _in_script(call, failure[1])
    return []


def entry_for(slot: Slot, answers: Sequence[Entry]) -> Entry:
    """The entry that puts answers in a refusal's place. What a script printed, or the client added, stays."""
    line = replace(answers[0].line, after=sum(answer.line.after for answer in answers))
    text = "\n\n".join(answer.text or "" for answer in answers)
    if slot.tool != line.tool:
        return Entry(line, _NOT_A_FUNCTION.sub(IN_SCRIPT.format(name=line.tool), slot.content, count=1) + "\n" + text)
    rest = _AFTER_REFUSAL.search(slot.content)
    if rest:
        text += slot.content[rest.start() :]
    return Entry(line, text)


def _in_script(script: Call, name: str) -> list[Call]:
    calls = []
    for written in re.findall(rf"""\b{name}\s*\(((?:{_STRING}|[^"'`()])*+)""", script.arguments):
        arguments = {key: _unquote(literal) for key, literal in _ARGUMENT.findall(written)}
        if not HASH.search(arguments.get("hash", "")) and (elsewhere := HASH.search(script.arguments)):
            arguments["hash"] = elsewhere[0]  # It was passed in a variable.
        calls.append(Call(script.id, name, arguments))
    return calls


def _unquote(literal: str) -> str:
    escaped = re.sub(r"""\\(['`])|(\\.)|(["\n])""", lambda m: m[1] or m[2] or rf"\u{ord(m[3]):04x}", literal[1:-1])
    text = loads(f'"{escaped}"')
    return text if isinstance(text, str) else literal[1:-1]
