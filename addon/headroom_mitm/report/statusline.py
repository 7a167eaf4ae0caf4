"""`headroom-statusline`: one line for Claude Code's status bar, from the file that the proxy keeps for each session.

Claude Code runs it after every message, so it imports next to nothing: not even `pathlib` or `typing`.
"""

import json
import os
import re
import sys
import time

from headroom_mitm.standby import control

WINDOWS = {"5h": "5h", "7d": "week"}
LIMITS = {
    "store_down": "Headroom cannot use its store (run `headroom doctor`)",
    "paused": "Headroom paused (run `headroom resume`)",
    "refused": "Headroom resting, as the provider refused an edit (run `headroom resume`)",
    "held_out": "Headroom off for this session, by the trial",
    "lossless": "Headroom lossless only (run /clear for a new conversation, or see `headroom config`)",
}
"""What keeps a session from getting all that Headroom can do, the gravest first."""


def status_file(session: str) -> str:
    """Where a session's status is kept."""
    return os.path.join(status_folder(), f"{session}.json")  # noqa: PTH118


def status_folder() -> str:
    return os.path.join(_state_folder(), "status")  # noqa: PTH118


def _state_folder() -> str:
    """To import platformdirs would double the time that the status line takes."""
    if sys.platform == "linux":
        base = os.environ.get("XDG_STATE_HOME", "").strip() or os.path.expanduser("~/.local/state")  # noqa: PTH111
        return f"{base}/headroom"
    else:  # noqa: RET505
        import platformdirs

        return platformdirs.user_state_dir("headroom", appauthor=False)


def read_status(session: str) -> dict[str, float]:
    """A session's figures, by the names that `observers.status` gives them. Empty if the proxy has not seen it."""
    if not re.fullmatch(r"[\w-]+", session):
        return {}
    try:
        with open(status_file(session), "rb") as file:  # noqa: PTH123
            return {name: float(value) for name, value in json.load(file).items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def line_for(status: dict[str, float], now: float) -> str:
    """The status line of a session."""
    if not status:
        return "Headroom: no request seen in this session"
    parts = [next((text for name, text in LIMITS.items() if status.get(name)), "Headroom on"), _saved(status)]
    if "expires_at" in status:
        parts.append(_cache(status["expires_at"] - now))
    if used := [f"{name} {status[window]:.0%}" for window, name in WINDOWS.items() if window in status]:
        parts.append(f"plan {', '.join(used)}")
    return " · ".join(parts)


def _saved(status: dict[str, float]) -> str:
    paid = status.get("paid_dollars", 0.0)
    saved = status.get("saved_dollars", 0.0)
    if not paid or paid + saved <= 0:
        tokens = round(status.get("saved_tokens", 0.0))
        return f"{'lost' if tokens < 0 else 'saved'} {abs(tokens):,} tokens"
    return f"{'lost' if saved < 0 else 'saved'} ${abs(saved):,.2f} ({abs(saved) / (paid + saved):.0%})"


def _cache(seconds_left: float) -> str:
    if seconds_left <= 0:
        return "cache expired"
    if seconds_left < 60:
        return "cache under 1 min"
    return f"cache {seconds_left // 60:.0f} min"


def _trouble() -> str:
    """What is wrong with the background proxy, by its own answer, if Claude Code depends on it."""
    folder = f"{_state_folder()}/proxy"
    is_installed = os.path.exists(f"{folder}/{control.PLAN}")  # noqa: PTH110
    if is_installed or os.environ.get("https_proxy", "").startswith(f"http://{control.OWN_USER}"):
        return control.status_line(folder)
    return ""


def main() -> None:
    """Print the line for the session that Claude Code describes on standard input."""
    try:
        session = str(json.load(sys.stdin.buffer)["session_id"])
    except (ValueError, LookupError, TypeError):
        sys.exit("headroom-statusline expects Claude Code's JSON, with its session_id, on standard input.")
    line = _trouble() or line_for(read_status(session), time.time())
    sys.stdout.buffer.write(f"{line}\n".encode())
