"""Asking the background proxy how it is, by the route that its clients take, and wording the answer.

The status line runs this after every message, so it imports next to nothing.
"""

from __future__ import annotations

import binascii
import json
import socket
import sys

OWN_HOST = "headroom.invalid"
"""A plain request for this host is answered by the proxy itself."""
OWN_USER = "headroom-"
"""The start of the user name in the background proxy's URL."""
CLIENT_PORT = "headroom-client-port"
"""The header in which the keeper tells the worker where a connection comes from."""
LAUNCHD_SOCKET = "proxy"
# The files in the proxy's folder.
LOCK = "lock"
RECORD = "record.json"
MEMORY = "memory.json"
PLAN = "removal.json"

REMOVAL = "sh {start} removal"
TROUBLES = {
    "down": ("is down, so clients that point at it cannot connect", "headroom install"),
    "hung": ("does not answer", "headroom install"),
    "starting": ("is starting", ""),
    "stopped": ("is stopped, and passes traffic through unedited", "headroom install"),
    "failing": ("cannot run, and passes traffic through unedited", "headroom doctor"),
    "gone": ("or its Python is gone, so traffic passes through unedited. Reinstall it, or to remove it", REMOVAL),
    "removed": ("is gone, and edits only until the next restart. Reinstall it, or to remove it", REMOVAL),
    "last-good": ("cannot start with your options, and uses the last good ones", "headroom doctor"),
    "store-down": ("cannot use its store, and sends new results whole", "headroom doctor"),
    "proxy-down": ("cannot reach your company's proxy", "headroom doctor"),
}
"""What can be wrong with it, each with the command to run."""


def ask(port: int, login: str, question: str, seconds: float) -> bytes:
    """The body of the answer, or nothing if it is no success. `login` is USER:PASSWORD. Raises `OSError`."""
    credentials = binascii.b2a_base64(login.encode(), newline=False).decode()
    request = f"GET http://{OWN_HOST}/{question} HTTP/1.0\r\nProxy-Authorization: Basic {credentials}\r\n\r\n"
    with socket.socket() as connection:
        connection.settimeout(seconds)
        connection.connect(("127.0.0.1", port))
        connection.sendall(request.encode())
        head, _, body = b"".join(iter(lambda: connection.recv(65_536), b"")).partition(b"\r\n\r\n")
    return body if head.split()[1:2] == [b"200"] else b""


def health(port: int, login: str, seconds: float) -> dict[str, str]:
    """Its `trouble`, which is a key of `TROUBLES` or empty, and any `detail`."""
    try:
        return dict(json.loads(ask(port, login, "health", seconds)))
    except socket.timeout:
        return {"trouble": "hung"}
    except (OSError, ValueError, TypeError):
        return {"trouble": "down"}


def worded(trouble: str, folder: str) -> tuple[str, str]:
    """What a trouble means, to follow the word "Headroom", and what to do. `folder` is the proxy's."""
    import shlex

    state, command = TROUBLES[trouble]
    return state, command.format(start=shlex.quote(f"{folder}/start"))


def status_line(folder: str, seconds: float = 2) -> str:
    """The line that tells of the proxy's trouble, or nothing if it has none."""
    try:
        with open(f"{folder}/{RECORD}", "rb") as file:  # noqa: PTH123
            record = json.load(file)
        trouble = health(record["port"], f"{OWN_USER}:{record['password']}", seconds)["trouble"]
    except (OSError, ValueError, LookupError):
        trouble = "down"
    if not trouble:
        return ""
    state, command = worded(trouble, folder)
    return f"Headroom {state}: run `{command}`" if command else f"Headroom {state}"


if __name__ == "__main__":
    sys.stdout.buffer.write(f"{status_line(sys.argv[1]) or 'Headroom on'}\n".encode())
