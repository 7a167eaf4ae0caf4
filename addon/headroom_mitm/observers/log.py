"""One log line for each request, and a comment and a mark on its flow."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import partial

from mitmproxy import http

from headroom_core.exchange import Exchange
from headroom_core.usage.accounts import Account
from headroom_core.usage.manifest import Action, Manifest
from headroom_core.usage.savings import Accountant
from headroom_mitm.audit import words
from headroom_mitm.audit.sessions import id_of
from headroom_mitm.hooks.service import Service, user_of
from headroom_mitm.report.wording import counted, name_from_traffic

logger = logging.getLogger("headroom")
# mitmproxy would add a line of its own for each request.
logging.getLogger("mitmproxy.proxy.server").addFilter(lambda record: not str(record.msg).startswith("Streaming re"))

REFORMATTED = ":pencil2:"
RETRIEVAL = ":mag:"
OMISSION = ":scissors:"
WARNING = ":warning:"
REFRESH = ":repeat:"
TRIM = ":broom:"
MARKS = ("", REFORMATTED, RETRIEVAL, OMISSION, WARNING, REFRESH, TRIM)
"""A flow that deserves several gets the last. One that only replays earlier edits gets none."""
SOCKET_TOTALS = "headroom_socket"


def subscribe(service: Service) -> None:
    """Have every request logged, and its flow commented and marked."""
    service.observers.append(partial(_on_end, service))


def account_of(service: Service, manifest: Manifest) -> Account:
    """What a request cost. Its saving is not to be had from this, as that depends on the requests before it."""
    return Accountant(service.configuration.settings.prices).account_of(manifest)


def label_in_flight(flow: http.HTTPFlow, exchange: Exchange) -> None:
    """Comment and mark the flow of a request that is going out, for someone who is watching the list of flows."""
    _mark(flow, exchange.manifest)
    if not flow.websocket:
        flow.comment = words.summary(exchange.manifest)


def _on_end(service: Service, flow: http.HTTPFlow, exchange: Exchange) -> None:
    manifest = exchange.manifest
    summary = words.summary(manifest, account_of(service, manifest) if manifest.refresh else None)
    _mark(flow, manifest)
    flow.comment = _sum_up_socket(flow, manifest) if flow.websocket else summary
    whose = " ".join(filter(None, [user_of(flow), id_of(manifest), manifest.client]))
    model = name_from_traffic(manifest.model or manifest.wire)
    logger.info("%s %s %s: %s", whose, model, manifest.status or "no response", summary)
    for warning in manifest.warnings:
        logger.warning("%s: %s", whose, warning)


def _mark(flow: http.HTTPFlow, manifest: Manifest) -> None:
    """Mark a flow, unless the user has."""
    if flow.marked in MARKS:
        flow.marked = max([flow.marked, *_marks_for(manifest)], key=MARKS.index)


def _marks_for(manifest: Manifest) -> Iterator[str]:
    if manifest.trim or manifest.resend_asked:
        yield TRIM
    if manifest.refresh:
        yield REFRESH
    if manifest.drift or manifest.warnings:
        yield WARNING
    for line in (*manifest.lines, *manifest.hidden):
        if line.action is Action.ANSWERED:
            yield RETRIEVAL
        elif line.action is not Action.WHOLE:
            yield OMISSION if line.hash else REFORMATTED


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
