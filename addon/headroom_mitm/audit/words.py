"""A manifest in a user's words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from headroom_core.cache.model import missed_tokens
from headroom_core.usage.accounts import Account
from headroom_core.usage.codes import worded
from headroom_core.usage.manifest import THINKING, Action, Line, Manifest
from headroom_mitm.report.wording import counted, dollars, printable

ACTIONS = {Action.SHORTENED: "shortened", Action.ANSWERED: "answered", Action.RECALLED: "recalled"}


def summary(manifest: Manifest, account: Account | None = None) -> str:
    """One line, for the log and for the flow's comment. With its account, a refresh says what it cost."""
    if manifest.untouched:
        return f"untouched: {worded(manifest.untouched)}"
    if manifest.resend_asked:
        return "asked the client for its whole history, in order to trim it"
    if manifest.refresh:
        return f"cache refresh by Headroom: {refresh(manifest, account)}"
    if manifest.member and manifest.member.held_out:
        return "untouched: held out in a trial"
    parts = list(_new_forms(manifest)) or ["no new results"]
    return "; ".join([*parts, *_remarks(manifest)])


def refresh(manifest: Manifest, account: Account | None) -> str:
    """Whether a refresh found the cache, and what it cost."""
    cost = f", {dollars(account.paid_dollars)}" if account and account.paid_dollars else ""
    if not manifest.usage:
        return f"failed ({manifest.status or 'no response'}){cost}"
    usage = manifest.usage[0]
    if missed := missed_tokens(manifest.previous_input, usage):
        return f"missed, {missed:,} tokens written again and {usage.read:,} read{cost}"
    return f"hit, {usage.read:,} tokens read{cost}"


def trim(manifest: Manifest) -> str:
    """Why a request's history was trimmed, and what went."""
    assert manifest.trim
    trimmed = [line for line in manifest.lines if line.action is Action.TRIMMED]
    tools = Counter(printable(line.tool) for line in trimmed if line.tool != THINKING)
    gone = [f"{count} {tool}" for tool, count in tools.most_common()]
    gone += ["earlier reasoning" for line in trimmed if line.tool == THINKING]
    return f"as {worded(manifest.trim.cause)}: {', '.join(gone) or 'nothing'}, {sizes(trimmed)}"


def edit(line: Line) -> str:
    """What was done to one result."""
    if line.action is Action.WHOLE:
        return f"whole ({worded(line.reason)})"
    if line.action is Action.ANSWERED:
        return "the original was not available" if line.reason else f"answered with {counted(line.after, 'token')}"
    if line.action is Action.RECALLED:
        return f"notes added, {sizes([line])}"
    if line.action is Action.TRIMMED:
        return sizes([line])
    kinds = ", ".join(map(worded, line.compressors))
    return f"{'left something out' if line.hash else 'nothing left out'} ({kinds}), {sizes([line])}"


def credential(manifest: Manifest) -> str:
    """How a request was paid for, if that was recorded."""
    return {True: "login", False: "API key", None: ""}[manifest.login]


def sizes(lines: Sequence[Line]) -> str:
    return f"{sum(line.before for line in lines):,} → {sum(line.after for line in lines):,} tokens"


def _new_forms(manifest: Manifest) -> Iterator[str]:
    lines = (*manifest.lines, *manifest.hidden)
    for action, done in ACTIONS.items():
        if alike := [line for line in lines if line.action is action]:
            lost_nothing = action is Action.SHORTENED and not any(line.hash for line in alike)
            yield f"{len(alike)} {done}, {sizes(alike)}{', nothing left out' if lost_nothing else ''}"
    if manifest.trim:
        yield f"trimmed, {trim(manifest)}"
    if reasons := Counter(line.reason for line in lines if line.action is Action.WHOLE):
        yield ", ".join(f"{count} whole ({worded(code)})" for code, count in reasons.items())


def _remarks(manifest: Manifest) -> Iterator[str]:
    carried = -sum(share.tokens for share in manifest.carried)
    if manifest.replayed:
        yield f"{manifest.replayed} replayed, {carried:+,} tokens"
    elif manifest.has_earlier_edits and not manifest.trim:
        yield f"earlier edits on the server, {carried:+,} tokens"
    if manifest.first:
        yield "first request, enrolled" if manifest.enrolled else "first request, lossless edits only"
    if manifest.declares_late:
        yield "retrieval tool declared"
    if manifest.betas_added:
        yield f"{manifest.betas_added} sticky betas added"
    for drift in manifest.drift:
        yield f"drift in {drift.axis}, caused by {drift.cause}"
