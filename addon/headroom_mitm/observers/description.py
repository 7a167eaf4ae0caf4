"""What mitmweb's Headroom view says about one request: the manifest, what drifted, and each new edit."""

import difflib
from collections.abc import Iterator, Mapping
from typing import TypedDict

from headroom_core.exchange import Change, Exchange
from headroom_core.usage.manifest import Action, Drift, Line
from headroom_core.wire.call import Call
from headroom_core.wire.spans import dumps
from headroom_mitm.report.tables import AXES, REASONS, compressor_names
from headroom_mitm.report.wording import printable

SHOWN_CHARS = 100_000
HEADING_CHARS = 200
CONTEXT_CHARS = 120
DIFF_CHARS = 10_000
SUBJECT_KEYS = ("command", "cmd", "pattern", "file_path", "path", "url")


class Edit(TypedDict):
    """A new edit, with its texts cut to what is shown."""

    heading: str
    sent: str
    original: str
    hash: str


class Description(TypedDict):
    """It is made of plain values, so that it can be saved with its flow."""

    summary: str
    edits: list[Edit]


def describe(exchange: Exchange, earlier: Mapping[str, str] = {}, now: Mapping[str, str] = {}) -> Description:
    """Describe a request. `earlier` and `now` hold the text of each axis of drift, in the last request and this one."""
    manifest = exchange.manifest
    lines = [
        manifest.summary(),
        f"{manifest.client}, {manifest.auth}, conversation {manifest.conversation or 'unknown'}",
    ]
    for usage in manifest.usage:
        lines.append(f"usage: {usage.input:,} tokens in, of which {usage.read:,} from the cache; {usage.output:,} out")
    lines += [f"warning: {warning}" for warning in manifest.warnings]
    for drift in manifest.drift:
        lines += ["", *_drift(drift, earlier.get(drift.axis), now.get(drift.axis))]
    lines += ["", *map(_result, (*manifest.lines, *manifest.hidden))]
    return Description(summary="\n".join(lines), edits=list(_edits(exchange.changes())))


def render(description: Description) -> str:
    """The text of the view. Comparing texts takes time, so it is left until someone looks."""
    parts = [description["summary"]]
    for edit in description["edits"]:
        parts += [f"\n━━━ {edit['heading']} ━━━", "─── sent ───", edit["sent"]]
        parts += ["\n─── original (✂ marks the lines that were left out or rewritten) ───", *_numbered(edit)]
    return "\n".join(parts)


def _edits(changes: list[Change]) -> Iterator[Edit]:
    """The edits of a request, whose texts share the room."""
    room = max(SHOWN_CHARS // max(len(changes), 1), HEADING_CHARS)
    for change in changes:
        yield Edit(
            heading=_heading(change.call, change.line.tool),
            sent=_clipped(change.sent, room, ""),
            original=_clipped(change.original, room, change.line.hash),
            hash=change.line.hash,
        )


def _heading(call: Call | None, tool: str) -> str:
    """A result's tool, and its command or whatever else the call was about."""
    if call is None or not call.arguments:
        return printable(tool)
    subject = call.arguments
    if isinstance(subject, dict):
        subject = next((subject[key] for key in SUBJECT_KEYS if key in subject), subject)
    text = subject if isinstance(subject, str) else dumps(subject).decode()
    return printable(f"{tool}: {' '.join(text.split())}"[:HEADING_CHARS])


def _numbered(edit: Edit) -> Iterator[str]:
    original = edit["original"].split("\n")
    sent = edit["sent"].split("\n")
    matcher = difflib.SequenceMatcher(None, [line.strip() for line in original], [line.strip() for line in sent])
    width = len(str(len(original)))
    for change, start, end, _, _ in matcher.get_opcodes():
        is_cut = change != "equal"
        if is_cut and edit["hash"] and start < end:
            yield f"{'':{width}} ┌ headroom show {edit['hash']} --lines {start + 1}-{end}"
        for number in range(start, end):
            yield f"{number + 1:{width}} {'✂' if is_cut else '│'} {original[number]}"


def _clipped(text: str, room: int, content_hash: str) -> str:
    if len(text) <= room:
        return text
    rest = f": headroom show {content_hash}" if content_hash else ""
    return f"{text[:room]} … [{len(text) - room:,} more characters{rest}]"


def _drift(drift: Drift, earlier: str | None, now: str | None) -> list[str]:
    who = "Headroom" if drift.cause == "headroom" else "the client"
    lines = [f"drift: {who} changed {AXES.get(drift.axis, drift.axis)} since the last request"]
    if earlier is not None and now is not None and earlier != now:
        lines.append(_clipped(_difference(earlier, now), DIFF_CHARS, ""))
    return lines


def _difference(earlier: str, now: str) -> str:
    """The lines that differ. A prompt may be one very long line, so what the texts begin and end with is cut first."""
    head = _shared_length(earlier, now)
    tail = _shared_length(earlier[head:][::-1], now[head:][::-1])
    start = max(head - CONTEXT_CHARS, 0)
    spare = max(tail - CONTEXT_CHARS, 0)
    old = earlier[start : len(earlier) - spare][:SHOWN_CHARS].split("\n")
    new = now[start : len(now) - spare][:SHOWN_CHARS].split("\n")
    lines = list(difflib.unified_diff(old, new, n=1, lineterm=""))[2:]
    return "\n".join(line for line in lines if not line.startswith("@@"))


def _shared_length(one: str, other: str) -> int:
    """How many characters two texts begin with alike."""
    differences = (position for position, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(one), len(other)))


def _result(line: Line) -> str:
    tool = printable(line.tool)
    if line.action is Action.WHOLE:
        return f"{tool}: whole ({REASONS.get(line.reason, line.reason)})"
    done = f"{line.action} ({line.reason or compressor_names(line.compressors)})"
    if line.action is Action.TRIMMED:
        done = "trimmed"
    return f"{tool}: {done}, {line.before:,} → {line.after:,} tokens"
