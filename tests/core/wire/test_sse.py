import json
import random
import re

import pytest

from headroom_core.read.response import Response
from headroom_core.wire import WIRES, sse
from tests.support.dialects import DIALECTS, Part, encode_event


def parsed(chunks):
    parser = sse.Parser()
    return [event for chunk in [*filter(None, chunks), b""] for event in parser.feed(chunk)]


def test_any_stream_in_any_chunks_gives_the_same_data_and_loses_no_byte():
    rng = random.Random(0)
    for _ in range(2000):
        newline = rng.choice([b"\n", b"\r\n", b"\r"])
        stream = b"".join(rng.choices([b"data: 1", b"data:\xc3\xa9", b": ping", b"event: x", newline, newline], k=20))
        cuts = sorted(rng.choices(range(len(stream) + 1), k=6))
        events = parsed(stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
        assert b"".join(event.raw for event in events) == stream
        expected = [sse.Event(block).data for block in re.split(b"(?:%s){2,}" % newline, stream)]
        assert [event.data for event in events if event.data] == [data for data in expected if data]


def test_data_lines_are_joined():
    assert [event.data for event in parsed([b"event: a\ndata: 1\ndata:2\n\n"])] == [b"1\n2"]


def test_a_damaged_stream_is_passed_on_as_it_is():
    rng = random.Random(1)
    parts = [Part("thinking", "s"), Part("said", "Hello"), Part("call", "{}", "c", "Bash")]
    for wire, dialect in zip(WIRES, DIALECTS, strict=True):
        stream = b"".join(map(encode_event, dialect.events(dialect.document("1", parts, (1, 2, 3, 4)))))
        values = list(re.finditer(rb'(?<=: )("[^"]*"|\d+|\{\}|\[\]|null)', stream))
        for _ in range(300):
            at = rng.choice(values)
            damaged = (
                stream[: at.start()] + rng.choice([b"null", b"[]", b"{}", b"7", b'"x"', b"["]) + stream[at.end() :]
            )
            response = Response(wire)
            assert response.take_chunk(damaged) + response.take_chunk(b"") == damaged


@pytest.mark.parametrize(("written", "tokens"), [("12", 12), ("12.0", 12), ('"12"', 12), ("null", 0), ("[]", 0)])
def test_usage_is_read_however_a_gateway_writes_its_figures(written, tokens):
    for wire, dialect in zip(WIRES, DIALECTS, strict=True):
        document = json.dumps(dialect.document("1", [Part("said", "Hello")], (0, 0, 987654321, 4)))
        response = Response(wire)
        response.take_document(document.replace("987654321", written).encode())
        assert repr(response.reply.usage().input) == repr(tokens)
