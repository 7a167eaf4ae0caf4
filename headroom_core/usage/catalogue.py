"""The prices of the genai-prices package, as a small table that is made once for each version of it.

To import the package takes a second and 100 MB. So a child process does that, and the table is kept as bytecode is.
"""

import logging
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec
import platformdirs

from headroom_core.hashing import fingerprint

logger = logging.getLogger(__name__)

EXPORTER = "headroom_core.usage.catalogue_export"

_decode = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@cache
def load() -> Mapping[str, msgspec.Raw]:
    """Each model's `History` as JSON, by name. A proxy calls this as it starts, so that no request waits for it."""
    path = _table_path()
    with suppress(OSError, msgspec.DecodeError):
        return _decode(path.read_bytes())
    table = _export()
    if not table:
        return {}
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_bytes(table)
        draft.replace(path)
    return _decode(table)


def version() -> str:
    """A fingerprint that changes with the package, and with the code that reads the package."""
    sources = [spec.origin for spec in map(find_spec, ("genai_prices", EXPORTER)) if spec and spec.origin]
    return fingerprint([Path(source).stat().st_mtime_ns for source in sources])


def _table_path() -> Path:
    folder = Path(__file__).parent / "__pycache__"
    if not os.access(folder.parent, os.W_OK):
        folder = platformdirs.user_cache_path("headroom", appauthor=False)
    return folder / f"prices-{version()}.json"


def _export() -> bytes:
    import subprocess

    done = subprocess.run([sys.executable, "-P", "-m", EXPORTER], stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        logger.warning("The prices of genai-prices cannot be read, so most models have none: %s", cause)
        return b""
    return done.stdout
