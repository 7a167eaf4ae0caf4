"""The file that the status line reads: one for each Claude Code session, with figures and nothing else."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from headroom_core.exchange import Exchange
from headroom_core.memo import Memo
from headroom_core.store.base import DAY
from headroom_core.usage.accounts import Account
from headroom_core.usage.codes import Reason
from headroom_mitm import files
from headroom_mitm.report.statusline import read_status, status_file, status_folder

CLIENT = "claude-code"
KEPT_S = 30 * DAY
REMEMBERED_SESSIONS = 256
SUMS = ("paid_dollars", "saved_dollars", "saved_tokens")
HALTS = {
    "paused": (Reason.PAUSED,),
    "held_out": (Reason.HELD_OUT,),
    "refused": (Reason.REJECTED, Reason.EXTRA_USAGE),
    "store_down": (Reason.STORE_DOWN,),
}
"""Why a session may get no new edits, by the names in `statusline.LIMITS`."""


class StatusFiles:
    """Adds each request to the status of its session, in a thread that keeps their order."""

    def __init__(self) -> None:
        self._main_conversations: Memo[str, str] = Memo(REMEMBERED_SESSIONS)
        self._writer = ThreadPoolExecutor(1, "headroom-status")

    def observe(self, exchange: Exchange, account: Account) -> None:
        manifest = exchange.manifest
        if manifest.client != CLIENT or not manifest.session:
            return
        latest: dict[str, float] = dict(manifest.allowance.used) if manifest.allowance else {}
        if exchange.owner and not manifest.subagent:
            self._main_conversations.put(manifest.session, manifest.conversation)
            latest |= {name: exchange.halt in reasons for name, reasons in HALTS.items()}
            latest["lossless"] = not exchange.may_lose
        is_main = self._main_conversations.get(manifest.session) == manifest.conversation
        if is_main and manifest.usage and not manifest.side:
            latest["expires_at"] = manifest.at + manifest.lifetime
        self._writer.submit(_update, manifest.session, {name: getattr(account, name) for name in SUMS}, latest)


def delete_old() -> None:
    """Delete the files of sessions that have long ended."""
    for path in Path(status_folder()).glob("*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - KEPT_S:
                path.unlink()


def _update(session: str, added: dict[str, float], latest: dict[str, float]) -> None:
    status = read_status(session)
    status |= {name: status.get(name, 0.0) + value for name, value in added.items()}
    with suppress(OSError):  # Without its file the status line says so.
        files.private_folder("status")
        files.save(Path(status_file(session)), status | latest)
