"""What the user can choose. A change affects new results and new conversations, never what was already sent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from headroom_core.compress.context import Profile
from headroom_core.usage.prices import Price, load_prices

type MemoryMode = Literal["off", "tail", "tool"]


@dataclass(frozen=True)
class Settings:
    profile: Profile = "default"
    exclude: Sequence[str] = ()
    paused: bool = False
    stabilise: bool = True
    time_budget_ms: int = 2000
    deep_edits: bool = False
    deep_reads: int = 10
    memory: MemoryMode = "off"
    memory_tokens: int = 400
    project: str = ""
    gentler: frozenset[tuple[str, str, str]] = frozenset()
    """Learned: the (auth mode, model family, shape) of results that get only lossless edits."""
    prices: Mapping[str, Price] = field(default_factory=load_prices)
