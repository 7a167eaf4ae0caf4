"""One request on its way through the engine: whose it is, and what has been settled about it so far."""

from dataclasses import dataclass, field
from functools import cached_property

from headroom_core.conversation.ledger import Conversation, Entry
from headroom_core.conversation.lineage import Ancestor
from headroom_core.read.history import Slot
from headroom_core.read.request import Request
from headroom_core.settings import Settings
from headroom_core.tools.retrieve import RETRIEVE
from headroom_core.usage.manifest import Manifest
from headroom_core.wire.shape import Tool
from headroom_core.wire.splice import Edit


@dataclass
class Plan:
    request: Request
    settings: Settings
    manifest: Manifest
    conversation: Conversation
    ancestor: Ancestor
    """Empty for the first request, and for one whose conversation we join."""
    own: list[str]
    """The names of the conversation's tools that are ours, and whose calls we answer."""
    tools: list[Tool]
    """Those of them that the model has in this request."""
    halt: str
    """Why no new edit may be made. Replay and answers go on regardless."""
    refusal_key: str
    refused: bool
    """The provider refused the last request, so this one gets nothing new that it could object to."""
    forms: dict[str, Entry] = field(default_factory=dict)
    """How each slot, and each turn with hidden rounds, goes out."""
    first_time: dict[str, Entry] = field(default_factory=dict)
    """The edits that no earlier turn carried, by their keys in the ledger."""
    edits: list[Edit] = field(default_factory=list)
    legacy: Ancestor = field(default_factory=Ancestor)
    """What the request hands down, as far as that is known before its response."""

    @property
    def may_lose(self) -> bool:
        """Promise 3: something may be left out only if the model can ask it back."""
        retrievable = any(tool.name == RETRIEVE.name for tool in self.tools) and self.request.envelope.may_call
        return retrievable and self.settings.profile != "lossless"

    @cached_property
    def edited(self) -> list[tuple[Slot, Entry]]:
        """Once every form is settled."""
        slots = self.request.history.slots
        return [(slot, entry) for slot in slots if (entry := self.forms.get(slot.key)) and entry.text is not None]
