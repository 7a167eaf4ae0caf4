"""The file that the status line reads: one for each Claude Code session, with figures and nothing else."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from headroom_core.exchange import Exchange
from headroom_core.memo import Memo
from headroom_core.usage.accounts import Account
from headroom_core.usage.manifest import Reason
from headroom_mitm.report.statusline import read_status, status_file, status_folder

CLIENT = "claude-code"
KEPT_S = 30 * 86_400
REMEMBERED_SESSIONS = 256


class StatusFiles:
    """Adds each request to the status of its session."""

    def __init__(self) -> None:
        self._main_conversations: Memo[str, str] = Memo(REMEMBERED_SESSIONS)

    def observe(self, exchange: Exchange, account: Account) -> None:
        manifest = exchange.manifest
        if manifest.client != CLIENT or not manifest.session:
            return
        status = read_status(manifest.session)
        for name in ("paid_dollars", "saved_dollars", "saved_tokens"):
            status[name] = status.get(name, 0.0) + getattr(account, name)
        if manifest.allowance:
            status |= manifest.allowance.used
        if exchange.outgoing:
            admitted = exchange.outgoing.admitted
            status["paused"] = admitted.halt is Reason.PAUSED
            if admitted.is_turn and not admitted.request.client.subagent:
                self._main_conversations.put(manifest.session, manifest.conversation)
        is_main = self._main_conversations.get(manifest.session) == manifest.conversation
        if is_main and manifest.usage and not manifest.side:
            status["expires_at"] = manifest.at + manifest.lifetime
        with suppress(OSError):  # Without its file the status line says so.
            _write(Path(status_file(manifest.session)), status)


def delete_old() -> None:
    """Delete the files of sessions that have long ended."""
    for path in Path(status_folder()).glob("*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - KEPT_S:
                path.unlink()


def _write(path: Path, status: dict[str, float]) -> None:
    for folder in (path.parents[1], path.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(status), "utf-8")
    draft.replace(path)
