"""A history that is partly known has to read the same as one that is not."""

import json
import random

import pytest

from headroom_core.read.history_reader import HistoryReader
from headroom_core.read.request import read_envelope
from headroom_core.wire import wire_for
from tests.support.outputs import build_log

ROUTE = "/v1/messages"
WIRE = wire_for(ROUTE)


def read(reader, body):
    start = reader.recognise(WIRE, body)
    skipped = len(start.known_bytes)
    history = reader.read(WIRE, read_envelope(WIRE, ROUTE, body, start.known_bytes).history, None, start)
    spans = [history.in_body(slot.item, slot.text.node).raw for slot in history.slots]
    return skipped, ([step.chain for step in history.steps], [slot.key for slot in history.slots], spans)


@pytest.mark.parametrize("seed", range(6))
def test_through_growth_rewinds_edits_and_decoys(seed):
    rng, reader, skipped = random.Random(seed), HistoryReader(), 0
    messages = [{"role": "user", "content": build_log()}]
    for turn in range(60):
        messages += [{"role": role, "content": f"{turn} " * rng.choice([1, 400])} for role in ("assistant", "user")]
        if rng.random() < 0.1:
            del messages[rng.randrange(len(messages)) | 1 :]
        if rng.random() < 0.1:
            rng.choice(messages)["content"] += rng.choice(["!", "\ud83d" * (seed == 0)])
        decoy = {"metadata": {"messages": messages[:-2]}} if rng.random() < 0.1 else {}
        body = json.dumps(decoy | {"model": "m" * turn, "messages": messages}, separators=(",", ":")).encode()
        length, outcome = read(reader, body)
        assert outcome == read(HistoryReader(), body)[1]
        skipped += length
    assert skipped
