"""Conversations that a released version began go on in the form that they have.

Each file in `released` was written by that version: its store's records, the next request of each conversation, and
what that version sends for it. Never change one.
"""

import gzip
import json
from pathlib import Path

import pytest

RELEASES = sorted(Path(__file__).with_name("released").glob("*.json.gz"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_the_next_request_is_the_one_that_the_release_would_send(link, store, release):
    recorded = json.loads(gzip.decompress(release.read_bytes()))
    store.write(put={key: value.encode() for key, value in recorded["store"].items()})
    assert len(recorded["requests"]) == 3
    for request in recorded["requests"]:
        exchange = link.prepare(request["path"], request["headers"], json.dumps(request["body"]).encode())
        assert json.loads(exchange.body) == request["sent"] != request["body"], request["name"]
