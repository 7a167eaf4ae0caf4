"""How the user works with one client, and what that client's settings are now."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from headroom_mitm import clients, config
from headroom_mitm.advice.timeline import PastRequest, Timeline
from headroom_mitm.launch.client_settings import claude_code, codex, edits
from headroom_mitm.launch.client_settings.documents import Document, Keys
from headroom_mitm.recordings import claude_code as claude_code_transcripts
from headroom_mitm.recordings import codex as codex_transcripts

CLAUDE_CODE = claude_code_transcripts.NAME
CODEX = codex_transcripts.NAME
HEADROOM = "headroom"


class Advisee(NamedTuple):
    """A program whose settings are advised on."""

    title: str
    settings_file: Callable[[], Path]
    token_scale: float = 1.0
    """About how many tokens its provider counts for one of ours, for where the usage figures cannot tell."""


ADVISEES = {
    CLAUDE_CODE: Advisee(clients.CLAUDE_CODE.name, claude_code.user_file, 1.6),
    CODEX: Advisee(clients.CODEX.name, codex.config_file),
    HEADROOM: Advisee("Headroom", config.own_file),
}


@dataclass
class Habits:
    """One client's sessions."""

    client: str
    timelines: list[Timeline] = field(default_factory=list)
    """Those of the period, oldest first."""
    used: Counter[str] = field(default_factory=Counter)
    """What was ever called on, also before the period."""
    sessions: set[str] = field(default_factory=set)
    """All that `used` was counted in."""

    @property
    def requests(self) -> Iterator[PastRequest]:
        """Those that make up the bill."""
        return (request for timeline in self.timelines for request in timeline.requests if request.counts)

    @cached_property
    def parts(self) -> dict[str, float]:
        """Each part that an opening had, with the latest size that it had."""
        main_agents_last = sorted(self.timelines, key=lambda timeline: not timeline.is_subagent)
        return {name: size for timeline in main_agents_last for name, size in timeline.parts.items()}

    def parts_like(self, *beginnings: str) -> dict[str, float]:
        """The parts whose names begin in one of these ways."""
        return {name: size for name, size in self.parts.items() if name.startswith(beginnings)}

    def has_used(self, *beginnings: str) -> bool:
        return any(name.startswith(beginnings) for name in self.used)

    def setting(self, *keys: str) -> Any:
        """A value in the user's own settings file, or None. Raises `BadOption` if the file cannot be read."""
        return self._settings.get(keys)

    def variable(self, name: str) -> str:
        """A variable as the client would have it, in lower case."""
        value = self.setting("env", name)
        return str(os.environ.get(name, "") if value is None else value).lower()

    def has_set(self, keys: Keys, value: Any) -> bool:
        """Whether the settings have this value, or these items of a list."""
        present = self.setting(*keys)
        if isinstance(value, list) and isinstance(present, list):
            return all(item in present for item in value)
        return bool(present == value)

    @cached_property
    def _settings(self) -> Document:
        path = ADVISEES[self.client].settings_file()
        return edits.read(path, path.read_bytes() if path.exists() else None)
