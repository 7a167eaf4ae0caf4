"""One log line for each request, and a comment and a mark on its flow."""

import logging

from mitmproxy import http

from headroom_core.exchange import Exchange
from headroom_mitm.report.wording import printable

logger = logging.getLogger("headroom")
# mitmproxy would add a line of its own for each request.
logging.getLogger("mitmproxy.proxy.server").addFilter(lambda record: not str(record.msg).startswith("Streaming re"))


def comment(flow: http.HTTPFlow, exchange: Exchange) -> None:
    flow.comment = exchange.manifest.summary()


def report(flow: http.HTTPFlow, exchange: Exchange) -> None:
    manifest = exchange.manifest
    flow.comment = manifest.summary()
    if manifest.drift or manifest.warnings:
        flow.marked = ":warning:"
    elif manifest.edited and not flow.marked:
        flow.marked = ":scissors:"
    model = printable(manifest.model) or manifest.wire
    logger.info("%s %s %s: %s", manifest.client, model, manifest.status or "no response", flow.comment)
    for warning in manifest.warnings:
        logger.warning("%s", warning)
