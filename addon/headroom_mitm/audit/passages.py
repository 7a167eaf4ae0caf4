"""A change, laid out for reading: the signs and words that the terminal, the page and mitmweb share."""

from collections.abc import Sequence

from headroom_core.conversation.audit import Change
from headroom_core.usage.manifest import Action
from headroom_mitm.audit.comparison import Fate, Stretch, compare
from headroom_mitm.report.wording import counted

SIGNS = {Fate.OMITTED: "✂", Fate.CUT: "…", Fate.REFERRED: "↑", Fate.REFORMATTED: "~", Fate.KEPT: "│", Fate.ADDED: "+"}
FATES = {
    Fate.OMITTED: "left out",
    Fate.CUT: "partly left out",
    Fate.REFERRED: "replaced by a pointer to the same text above",
    Fate.REFORMATTED: "reformatted",
    Fate.KEPT: "unchanged",
}
GONE = "Its text is not in the store: it has expired, was purged, or is from before audits."
UNREADABLE = "The provider sent this reasoning encrypted, so there is no text to show."


def stretches_of(change: Change) -> list[Stretch]:
    """What became of each line of a change's original. There are none unless both texts are known and comparable."""
    if not change.original or not change.sent or change.line.action is Action.ANSWERED:
        return []
    if change.line.action is Action.TRIMMED:
        return [Stretch(Fate.OMITTED, 1, change.original.split("\n"), change.sent.split("\n"))]
    return compare(change.original, change.sent, lossless=not change.line.hash)


def legend(stretches: Sequence[Stretch]) -> dict[Fate, str]:
    """How many lines met each fate."""
    counts = {fate: sum(len(each.original) for each in stretches if each.fate is fate) for fate in FATES}
    return {fate: f"{SIGNS[fate]} {counted(count, 'line')} {FATES[fate]}" for fate, count in counts.items() if count}


def show_command(change: Change, stretch: Stretch | None = None) -> str:
    """The command that prints a change's original, or all of one stretch of it. Lossless edits have none."""
    if not change.line.hash:
        return ""
    lines = f" --lines {stretch.first}-{stretch.last}" if stretch else ""
    return f"headroom show {change.line.hash}{lines}"


def visible(line: str) -> str:
    """A line of text from traffic, with an escape for each character that would be unseen or would drive a terminal."""
    if line.replace("\t", " ").isprintable():
        return line
    return "".join(each if each.isprintable() or each == "\t" else ascii(each)[1:-1] for each in line)
