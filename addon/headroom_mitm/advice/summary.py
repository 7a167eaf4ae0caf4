"""The top items of the latest advice, with which reports end. A file keeps them, so `stats` reads no transcripts."""

from collections.abc import Sequence

from headroom_core.store.paths import state_folder
from headroom_mitm import files

FILE = "advice-summary.json"
NONE_YET = "Your clients' own settings may cost more than the proxy saves. To price them: headroom advise"


def closing_lines() -> list[str]:
    """The lines that end a report, as plain text."""
    return files.load(state_folder() / FILE, list[str]) or [NONE_YET]


def keep(lines: Sequence[str]) -> None:
    """Have later reports end with these lines."""
    files.save(files.private_folder() / FILE, lines)


def forget() -> None:
    """Drop the lines, once the settings that they speak of have changed."""
    (state_folder() / FILE).unlink(missing_ok=True)
