"""For mitmweb and the console: a content view of what was done to a request, and a bound on the flow list."""

from mitmproxy import addonmanager, contentviews, ctx, http
from mitmproxy.addons.view import View

from headroom_core.digest import digest
from headroom_core.exchange import Exchange
from headroom_core.usage.manifest import Line
from headroom_mitm.hooks.service import Service

KEY = "headroom"
KEPT_PER_SOCKET = 50
SHOWN_CHARS = 100_000


class HeadroomContentview(contentviews.Contentview):
    def prettify(self, data: bytes, metadata: contentviews.Metadata) -> str:
        return _account(data, metadata) or "Headroom has no record of this body."

    def render_priority(self, data: bytes, metadata: contentviews.Metadata) -> float:
        return 2 if _account(data, metadata) else -1


class Web:
    name = "headroom-web"

    def __init__(self, service: Service) -> None:
        self._service = service
        self._view: View | None = None

    def load(self, loader: addonmanager.Loader) -> None:
        self._view = ctx.master.addons.get("view")
        if self._view is not None:
            contentviews.add(HeadroomContentview)
            self._service.observers.append(_keep)

    def configure(self, updated: set[str]) -> None:
        # We stream responses, which mitmproxy would then neither show nor save.
        if (self._view is not None or ctx.options.save_stream_file) and not ctx.options.store_streamed_bodies:
            ctx.options.store_streamed_bodies = True

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if (
            self._view is not None
            and (excess := self._view.store_count() - self._service.configuration.values["max_flows"]) >= 0
        ):
            ended = [each for each in self._view.resolve("@all") if not each.live]
            self._view.remove(ended[: excess + 1])


def describe(exchange: Exchange) -> str:
    """The manifest, and then each new edit beside its original."""
    manifest = exchange.manifest
    parts = [
        manifest.summary(),
        f"{manifest.client}, {manifest.auth}, conversation {manifest.conversation or 'unknown'}",
    ]
    for usage in manifest.usage:
        parts.append(f"usage: {usage.input:,} tokens in, of which {usage.read:,} from the cache; {usage.output:,} out")
    parts += [
        f"drift: {drift.axis} differs from the last request, changed by {drift.cause}" for drift in manifest.drift
    ]
    parts += [f"warning: {warning}" for warning in manifest.warnings]
    parts += ["", *map(_line, (*manifest.lines, *manifest.hidden))]
    for change in exchange.changes():
        parts += [f"\n━━━ {change.line.tool}: sent ━━━", _clipped(change.sent)]
        parts += [f"\n━━━ {change.line.tool}: original ━━━", _clipped(change.original)]
    return "\n".join(parts)


def _keep(flow: http.HTTPFlow, exchange: Exchange) -> None:
    """Under the digest of what was sent, which is all that tells a content view one frame from another."""
    accounts = flow.metadata.setdefault(KEY, {})
    accounts[digest(exchange.body)] = describe(exchange)
    if len(accounts) > KEPT_PER_SOCKET:
        del accounts[next(iter(accounts))]


def _account(data: bytes, metadata: contentviews.Metadata) -> str | None:
    accounts: dict[str, str] = metadata.flow.metadata.get(KEY, {}) if metadata.flow else {}
    return accounts.get(digest(data)) if accounts else None


def _line(line: Line) -> str:
    sizes = f", {line.before:,} → {line.after:,} tokens" if line.action != "whole" else ""
    return f"{line.tool}: {line.action} ({line.reason or ', '.join(line.compressors)}){sizes}"


def _clipped(text: str) -> str:
    return text if len(text) <= SHOWN_CHARS else f"{text[:SHOWN_CHARS]}\n[{len(text) - SHOWN_CHARS:,} more characters]"
