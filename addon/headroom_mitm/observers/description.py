"""What mitmweb's Headroom view says about one request: the manifest, what drifted, and its events as in an audit."""

import difflib
from collections.abc import Mapping, Sequence

import msgspec

from headroom_core.exchange import Exchange
from headroom_core.usage.accounts import Account
from headroom_core.usage.manifest import Action, Drift, Manifest
from headroom_mitm.audit import text, words
from headroom_mitm.audit.events import AuditEvent, Topic, events_of
from headroom_mitm.audit.passages import visible
from headroom_mitm.report.tables import AXES
from headroom_mitm.report.wording import printable

SHOWN_CHARS = 100_000
CONTEXT_CHARS = 120
DIFF_CHARS = 10_000


class Description(msgspec.Struct, frozen=True):
    """What is kept with a flow."""

    summary: str
    events: Sequence[AuditEvent]


def describe(
    exchange: Exchange, account: Account, earlier: Mapping[str, str] = {}, now: Mapping[str, str] = {}
) -> Description:
    """Describe a request. `earlier` and `now` hold the text of each axis of drift, in the last request and this one."""
    manifest = exchange.manifest
    lines = [words.summary(manifest, account), _whose(manifest)]
    for usage in manifest.usage:
        lines.append(f"usage: {usage.input:,} tokens in, of which {usage.read:,} from the cache; {usage.output:,} out")
    lines += [f"warning: {warning}" for warning in manifest.warnings]
    lines += [f"{printable(line.tool)}: {words.edit(line)}" for line in manifest.lines if line.action is Action.WHOLE]
    for drift in manifest.drift:
        lines += ["", *_drift(drift, earlier.get(drift.axis), now.get(drift.axis))]
    # A trim's originals are not shown, and a flow is no place for a second copy of its history.
    changes = [
        msgspec.structs.replace(change, original=None)
        if change.line.action is Action.TRIMMED and change.line.hash
        else change
        for change in exchange.changes()
    ]
    events = [event for event in events_of(manifest, changes, account) if event.topic is not Topic.REFRESH]
    return Description("\n".join(lines), events)


def render(description: Description) -> str:
    """The text of the view. Comparing texts takes time, so it is left until someone looks."""
    lines = [description.summary]
    for event in description.events:
        lines += ["", f"━━━ {event.title}", event.detail, *text.body(event, SHOWN_CHARS // len(description.events))]
    return "\n".join(lines)


def _whose(manifest: Manifest) -> str:
    session = manifest.session or manifest.conversation
    return ", ".join(filter(None, [manifest.client, words.credential(manifest), session and f"session {session}"]))


def _drift(drift: Drift, earlier: str | None, now: str | None) -> list[str]:
    who = "Headroom" if drift.cause == "headroom" else "the client"
    lines = [f"drift: {who} changed {AXES.get(drift.axis, drift.axis)} since the last request"]
    if earlier is not None and now is not None and earlier != now:
        difference = _difference(earlier, now)
        lines += map(visible, difference[:DIFF_CHARS].split("\n"))
        if len(difference) > DIFF_CHARS:
            lines.append(f"… and {len(difference) - DIFF_CHARS:,} more characters")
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
