"""Pieces of every kind of content, cut and mixed at random. HEADROOM_FUZZ_SEEDS asks for a longer run."""

import json
import os
import random

import pytest

from headroom_core.compress import tokens
from headroom_core.compress.marker import marker
from headroom_core.wire.call import Call
from tests.core.compress.support import Conversation, bash, numbered, output, read, records, shorten, source

PIECES = [
    *map(output, ["jest-fail", "cargo-fail", "apt", "ls-l", "tsc-ja-crlf"]),
    records(120, errors=(7,)),
    numbered(source(40), width=6),
    json.dumps([{"id": n, "body": "\n".join(source(9)), "tags": [n, {}]} for n in range(60)]),
    json.dumps({"text": json.dumps({"rows": [{"a": n} for n in range(40)]})}, indent=2),
    "\n".join(f"/home/dev/shop/src/file_{n // 3}.py:{n}:total" for n in range(30)),
    "\n".join(f"/home/dev/shop/src/file_{n}.py" for n in range(30)),
    "\n".join(f'- link "Item {n}" [ref=e{n}] [cursor=pointer]' for n in range(40)),
    "\n".join(f"job\tstep\t2025-01-01T10:00:00.1234567Z line {n}" for n in range(40)),
    "\n".join(f"{n}-job\tstep\t2025-01-01T10:00:00.1234567Z line {n}" for n in range(40)),
    "\n".join(f"@shop/checkout build: wrote file {n}" for n in range(40)),
    "diff --git a/a.lock b/a.lock\n--- a/a.lock\n+++ b/a.lock\n@@ -1 +1 @@\n" + "+added\n" * 30,
    "<!doctype html><html><body>" + "<p>Some words of a paragraph, and then some more.</p>" * 90,
    "Every 2.0s: jobs\n\nlint waiting\ntest waiting\nbuild done\n" * 30,
    "\n".join([json.dumps({"chunk_id": "a", "exit_code": 0, "output": records(60)})] * 2),
    json.dumps({"log": records(60), "body": "\nhttps://example.org?" + "a%20" * 200}),
    "def f():\n" + "\n".join(source(90)),
]
ODDITIES = ["\n", "\r", " ", "\0", '"', "\\", "[", '{"a":', "\x1b[", "語", "\u2028", "--\n", "٣\t", "<system-reminder>"]
CALLS = [
    *map(bash, ["make", "rg -n total", "git diff", "curl https://example.org", "cat a.py; rg total", "'"]),
    read("a.py"),
    bash("gh run view --log | grep -n line"),
    Call("1", "exec", "text(1)"),
    Call("1", "tool", None),
    Call("1", "tool", {"command": [], "path": 7}),
]


def mangled(rng):
    pieces = []
    for piece in rng.choices(PIECES, k=rng.randint(1, 3)):
        cut = rng.randrange(len(piece))
        oddity = rng.choice(ODDITIES) * rng.choice([1, 2, 700])
        pieces.append(rng.choice([piece, piece, piece[:cut], piece[cut:], piece[:cut] + oddity + piece[cut:]]))
    return "\n".join(pieces)


@pytest.mark.parametrize("seed", range(int(os.environ.get("HEADROOM_FUZZ_SEEDS", "60"))))
def test_any_view_is_smaller_marked_and_repeatable(seed):
    rng = random.Random(seed)
    conversation = Conversation()
    for turn in range(6):
        text = mangled(rng)
        call = rng.choice(CALLS)
        profile = rng.choice(["lossless", "default", "aggressive"])
        history = tuple(conversation.history)
        outcome = conversation.send(call, text, profile=profile)
        assert outcome.reason != "compressor failed" != shorten(text, None, profile=profile).reason
        assert outcome == shorten(text, call, profile=profile, history=history, turn=turn)
        if outcome.view:
            assert tokens.count(outcome.view) < tokens.count(text)
            assert outcome.lossy == outcome.view.endswith(marker(text))
            assert outcome.lossy or "[view omits" not in outcome.view
            assert not (outcome.lossy and profile == "lossless")
