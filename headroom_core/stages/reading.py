"""The first stage: from bytes to a request, with the newest response that it descends from."""

from collections.abc import Mapping

from headroom_core.cache import betas
from headroom_core.conversation.lineage import Ancestor, Lineage
from headroom_core.hashing import fingerprint
from headroom_core.read.client import Client
from headroom_core.read.history import Origin
from headroom_core.read.history_reader import HistoryReader
from headroom_core.read.request import Request, read_envelope, reading
from headroom_core.wire.shape import Wire
from headroom_core.wire.spans import Unreadable


class Reader:
    """Reads requests. One that holds only new items can be read only with its parent's checkpoint."""

    def __init__(self, lineage: Lineage) -> None:
        self._lineage = lineage
        self._histories = HistoryReader()

    def read(
        self, wire: Wire, route: str, client: Client, headers: Mapping[str, str], body: bytes
    ) -> tuple[Request, Ancestor]:
        """Raises `Unreadable` for a request that has to go through untouched."""
        if client.signs_body:
            raise Unreadable("signed body")
        start = self._histories.recognise(wire, body)
        envelope = read_envelope(wire, route, body, start.known_bytes)
        parent = None
        origin = None
        if envelope.parent:
            parent = self._lineage.by_response(client.session, envelope.parent.value)
            origin = parent.on_server.origin if parent else Origin(chain=fingerprint(envelope.parent.value), turn=1)
        with reading():
            history = self._histories.read(wire, envelope.history, origin, start)
        request = Request(
            wire, route, client, betas.tokens_in(headers.get(wire.beta_header, "")), body, envelope, history
        )
        if parent and parent.conversation:
            return request, Ancestor(parent)
        return request, self._lineage.by_history(request)
