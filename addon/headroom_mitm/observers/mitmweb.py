"""For mitmweb and the console: a content view of what was done to a request, and a bound on the flow list."""

import msgspec
from mitmproxy import addonmanager, contentviews, ctx, http
from mitmproxy.addons.view import View

from headroom_core.exchange import Exchange
from headroom_core.hashing import digest
from headroom_core.memo import Memo
from headroom_mitm.hooks.service import Service, user_of
from headroom_mitm.observers.description import Description, describe, render
from headroom_mitm.observers.log import account_of, label_in_flight

DESCRIPTIONS = "headroom_views"
KEPT_PER_SOCKET = 50
REMEMBERED_CHARS = 4 << 20


class HeadroomContentview(contentviews.Contentview):
    """The view that mitmweb chooses for a request that we have described."""

    def prettify(self, data: bytes, metadata: contentviews.Metadata) -> str:
        if saved := _saved_description(data, metadata):
            return render(msgspec.json.decode(saved, type=Description))
        return "Headroom has no record of this body."

    def render_priority(self, data: bytes, metadata: contentviews.Metadata) -> float:
        return 2 if _saved_description(data, metadata) else -1


class Web:
    """The addon that describes each request, if there is a flow list to show it in."""

    name = "headroom-web"

    def __init__(self, service: Service) -> None:
        self._service = service
        self._view: View | None = None
        self._openings: Memo[tuple[str, str], dict[str, str]] = Memo(REMEMBERED_CHARS)
        """The start of each conversation's last accepted request, to show what has drifted."""

    def load(self, loader: addonmanager.Loader) -> None:
        self._view = ctx.master.addons.get("view")
        if self._view is not None:
            contentviews.add(HeadroomContentview)
            self._service.sending_observers.append(self._on_sending)
            self._service.observers.append(self._on_end)

    def configure(self, updated: set[str]) -> None:
        # We stream responses, which mitmproxy would then neither show nor save.
        if (self._view is not None or ctx.options.save_stream_file) and not ctx.options.store_streamed_bodies:
            ctx.options.store_streamed_bodies = True

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if self._view is None:
            return
        excess = self._view.store_count() - self._service.configuration.values["max_flows"]
        if excess >= 0:
            ended = [each for each in self._view.resolve("@all") if not each.live]
            self._view.remove(ended[: excess + 1])

    def _on_sending(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        label_in_flight(flow, exchange)
        self._show(flow, exchange, describe(exchange, account_of(self._service, exchange.manifest)))

    def _on_end(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        manifest = exchange.manifest
        conversation = (user_of(flow), manifest.conversation)
        earlier = self._openings.get(conversation) or {}
        now = exchange.opening_texts()
        self._show(flow, exchange, describe(exchange, account_of(self._service, exchange.manifest), earlier, now))
        if now and manifest.succeeded and not manifest.side:
            texts = earlier | now
            self._openings.put(conversation, texts, sum(map(len, texts.values())))

    def _show(self, flow: http.HTTPFlow, exchange: Exchange, description: Description) -> None:
        """Keep a description under the digest of what was sent, which alone tells a view one frame from another."""
        assert self._view is not None
        descriptions = flow.metadata.setdefault(DESCRIPTIONS, {})
        descriptions[digest(exchange.body)] = msgspec.json.encode(
            description
        ).decode()  # Text can be saved with its flow.
        if len(descriptions) > KEPT_PER_SOCKET:
            del descriptions[next(iter(descriptions))]
        self._view.update([flow])


def _saved_description(data: bytes, metadata: contentviews.Metadata) -> str | None:
    if not metadata.flow or DESCRIPTIONS not in metadata.flow.metadata:
        return None
    descriptions: dict[str, str] = metadata.flow.metadata[DESCRIPTIONS]
    return descriptions.get(digest(data))
