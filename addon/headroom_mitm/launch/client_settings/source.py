"""The values that a client's module takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from headroom_mitm.launch.client_settings.edits import Wanted

type Reader = Callable[[Path], bytes | None]
"""Gives a file's content, with or without our edit. None if there is no file."""


class Start(NamedTuple):
    """How a client is started."""

    arguments: Sequence[str]
    folder: Path
    home: Path
    """The client's own folder."""


class SettingsFile(NamedTuple):
    """What one settings file says about the way to the provider."""

    name: str
    variables: Mapping[str, str]
    """The variables that it sets. They win over the shell's."""
    base_urls: Mapping[str, str]
    """The other base URLs that it names, by key."""
    is_trusted: bool
    """It is the user's or an administrator's. A project's may come from anyone, so no proxy or CA is taken from one."""
    prevailing: frozenset[str] = frozenset()
    """Those of its variables that the client goes on using, whatever `headroom run` sets."""


class Plan(NamedTuple):
    """What `install` does for a client."""

    edits: dict[Path, Wanted]
    scripts: dict[Path, bytes]
