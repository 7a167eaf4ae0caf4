"""mitmproxy's messages about a connection."""

import logging
import sys

import pytest

from headroom_mitm.hooks.redaction import redact


def logged(message, exc_info=None):
    record = logging.makeLogRecord({"msg": message, "exc_info": exc_info})
    assert redact(record)
    return logging.Formatter().format(record)


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("Invalid header line: b'SECRET'", "Invalid header line: [left out]"),
        (
            'HTTP/2 protocol error: Illegal header value b"it\'s SECRET"',
            "HTTP/2 protocol error: Illegal header value [left out]",
        ),
        ("Cannot reach host/path?key=SECRET", "Cannot reach host/path[left out]"),
        ("The client doesn't trust 100% of it", "The client doesn't trust 100% of it"),
    ],
)
def test_a_message_ends_where_it_quotes_traffic(message, kept):
    assert logged(message) == kept


def test_a_crash_keeps_its_type_and_place():
    header = "secret".upper()
    try:
        int(header)
    except ValueError:
        text = logged("mitmproxy has crashed!", sys.exc_info())
    assert "ValueError" in text and __file__ in text and header not in text
