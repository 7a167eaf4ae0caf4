"""What the user can choose. A change affects new results and new conversations, never what was already sent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from headroom_core.usage.prices import Price, load_prices

if TYPE_CHECKING:
    from headroom_core.compress.context import Profile

type MemoryMode = Literal["off", "tail", "tool"]


def _option[T](default: T, help_text: str, choices: Sequence[str] | None = None) -> T:
    """A field that the user sets as `headroom_NAME`."""
    return field(default=default, metadata={"help": help_text, "choices": choices})


@dataclass(frozen=True)
class Settings:
    """The core's options, with their defaults and help, and what was read from the user's files."""

    profile: "Profile" = _option("default", "How much may be left out.", ("lossless", "default", "aggressive"))
    exclude: Sequence[str] = _option((), "Results that stay whole: TOOL, Bash(COMMAND), Read(PATH) or Edit(PATH).")
    paused: bool = _option(False, "Make no new edits or refreshes, but keep replaying the earlier edits.")
    stabilise: bool = _option(True, "Sort tools and place cache markers for clients that pay per token.")
    time_budget_ms: int = _option(2000, "Once a request has taken this long, it gets no more edits.")
    refresh: bool = _option(True, "With an Anthropic API key, keep the cache alive through short breaks.")
    refresh_hosts: Sequence[str] = _option((), "Gateways to refresh too, as they bill by the token.")
    trim: bool = _option(True, "Replace old results with markers once the cache has expired.")
    deep_edits: bool = _option(False, "Trim while the cache is warm too, when that should repay the lost cache.")
    deep_reads: int = _option(0, "How many further requests a deep edit is expected to serve; 0 to estimate it.")
    rehearsal: bool = _option(False, "Trim and refresh at the first chance, at a loss. `doctor --live` sets it.")
    memory: MemoryMode = _option("off", "How saved notes reach the model.", ("off", "tail", "tool"))
    memory_tokens: int = _option(400, "The most that recalled notes may add to one turn.")
    project: str = _option("", "The folder or name that notes belong to. By default, the client's folder.")
    run: str = ""
    """The id of the `headroom run` that the request came through."""
    gentler: frozenset[tuple[str, str, str]] = frozenset()
    """Learned: the (auth mode, model family, shape) of results that get only lossless edits."""
    prices: Mapping[str, Price] = field(default_factory=load_prices)

    def names_gateway(self, host: str) -> bool:
        """Whether `refresh_hosts` has this host, which may come with a port."""
        return any(each.lower() in (host, host.rpartition(":")[0]) for each in self.refresh_hosts)
