"""Promise 5 in mitmproxy's own log: its messages about a connection never quote what was sent on it."""

import logging
import re
import traceback

CONNECTION_LOGGERS = ("mitmproxy.proxy.server", "mitmproxy.proxy.mode_servers", "mitmproxy.addons.clientplayback")
# mitmproxy, h11, h2 and wsproto all quote the bytes that they refuse. A query string can stand without quotes.
_START_OF_TRAFFIC = re.compile(r"""(?<!\w)b?['"]|\?""")


class Redaction:
    """The addon that cuts each such message where its first quotation or query string begins."""

    name = "headroom-redaction"

    def __init__(self) -> None:
        for name in CONNECTION_LOGGERS:
            logging.getLogger(name).addFilter(redact)


def redact(record: logging.LogRecord) -> bool:
    """A logging filter. It keeps an exception's type and place, without its message."""
    message = record.getMessage()
    if quotation := _START_OF_TRAFFIC.search(message):
        message = message[: quotation.start()] + "[left out]"
    if record.exc_info and record.exc_info[0]:
        kind, _, frames = record.exc_info
        message += f"\n{''.join(traceback.format_tb(frames))}{kind.__name__}"
        record.exc_info = None
    record.msg = message
    record.args = ()
    return True
