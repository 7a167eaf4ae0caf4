"""One log line for each request, and a comment and a mark on its flow."""

import logging
from collections import Counter

from mitmproxy import http

from headroom_core.exchange import Exchange
from headroom_core.usage.manifest import Action, Manifest
from headroom_mitm.report.wording import counted, printable

logger = logging.getLogger("headroom")
# mitmproxy would add a line of its own for each request.
logging.getLogger("mitmproxy.proxy.server").addFilter(lambda record: not str(record.msg).startswith("Streaming re"))

NEW_EDITS = ":scissors:"
REFRESH = ":repeat:"
TRIM = ":broom:"
WARNING = ":warning:"
MARKS = ("", NEW_EDITS, REFRESH, TRIM, WARNING)
"""A flow that deserves several gets the last. One that only replays earlier edits gets none."""
SOCKET_TOTALS = "headroom_socket"


def on_sending(flow: http.HTTPFlow, exchange: Exchange) -> None:
    """Comment and mark a flow whose request is going out."""
    _mark(flow, exchange.manifest)
    if not flow.websocket:
        flow.comment = exchange.manifest.summary()


def on_end(flow: http.HTTPFlow, exchange: Exchange) -> None:
    """Log a request that has ended, and bring its flow's comment and mark up to date."""
    manifest = exchange.manifest
    summary = manifest.summary()
    _mark(flow, manifest)
    flow.comment = _sum_up_socket(flow, manifest) if flow.websocket else summary
    model = printable(manifest.model) or manifest.wire
    logger.info("%s %s %s: %s", manifest.client, model, manifest.status or "no response", summary)
    for warning in manifest.warnings:
        logger.warning("%s", warning)


def _mark(flow: http.HTTPFlow, manifest: Manifest) -> None:
    """Mark a flow, unless the user has."""
    if flow.marked in MARKS:
        flow.marked = max(flow.marked, _mark_for(manifest), key=MARKS.index)


def _mark_for(manifest: Manifest) -> str:
    if manifest.drift or manifest.warnings:
        return WARNING
    if manifest.trim or manifest.resend_asked:
        return TRIM
    if manifest.refresh:
        return REFRESH
    return NEW_EDITS if manifest.has_new_edits else ""


def _sum_up_socket(flow: http.HTTPFlow, manifest: Manifest) -> str:
    """Add a request to its socket's totals, and return them as a comment."""
    shortened = [line for line in manifest.news if line.action is Action.SHORTENED]
    totals = Counter[str](flow.metadata.get(SOCKET_TOTALS))
    totals.update(
        request=int(manifest.billed),
        shortened=len(shortened),
        before=sum(line.before for line in shortened),
        after=sum(line.after for line in shortened),
        retrieval=sum(line.action is Action.ANSWERED for line in manifest.news),
        trim=int(manifest.trim is not None),
        drift=len(manifest.drift),
        warning=len(manifest.warnings),
        failure=int(manifest.billed and not manifest.succeeded),
    )
    flow.metadata[SOCKET_TOTALS] = dict(totals)
    parts = [counted(totals["request"], "request")]
    if totals["shortened"]:
        parts.append(f"{totals['shortened']:,} shortened, {totals['before']:,} → {totals['after']:,} tokens")
    events = ("retrieval", "trim", "drift", "warning", "failure")
    return "; ".join(parts + [counted(totals[name], name) for name in events if totals[name]])
