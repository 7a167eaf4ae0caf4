"""The prices of the genai-prices package, as a small table.

To import the package takes over a second and 100 MB, so we ship the table of its current data. Where the user has
other data, the first process that needs a price makes the table, and leaves it in the user's cache folder.
"""

import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec
import platformdirs
from blake3 import blake3

logger = logging.getLogger(__name__)

SHIPPED = Path(__file__).with_suffix(".json")


class _Catalogue(msgspec.Struct):
    digest: str
    """That of the package's data from which it was made."""
    models: dict[str, msgspec.Raw]


_decode = msgspec.json.Decoder(_Catalogue).decode


@cache
def load() -> Mapping[str, msgspec.Raw]:
    """Each model's `History` as JSON, by name. A proxy calls this as it starts, so that no request waits for it."""
    shipped = _decode(SHIPPED.read_bytes())
    try:
        digest = installed_digest()
        if digest != shipped.digest:
            return _converted(f"prices-{shipped.digest}-{digest}.json").models
    except Exception as error:  # A later version of the package may be laid out in any way.
        logger.warning("The installed genai-prices cannot be read, so Headroom's own copy is used: %r", error)
    return shipped.models


def installed_digest() -> str:
    """A hash of the package's data, which is found without importing it."""
    spec = find_spec("genai_prices")
    assert spec and spec.origin
    return blake3(Path(spec.origin).with_name("data.py").read_bytes()).hexdigest(8)


def _converted(name: str) -> _Catalogue:
    """The table of the installed data. One that is missing or only half written is made again."""
    path = platformdirs.user_cache_path("headroom", appauthor=False) / name
    with suppress(OSError, msgspec.DecodeError):
        return _decode(path.read_bytes())
    from headroom_core.usage import catalogue_export

    document = catalogue_export.document()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(document)
    return _decode(document)
