"""Conversations that a released version began go on in the form that they have.

Each file in `released` was written by that version: its store's records, the next request of each conversation, and
what that version sends for it. Never change one.
"""

import gzip
import json
from pathlib import Path

import pytest

from headroom_core.conversation.usage_records import manifests
from tests.support.today import ClaudeCode

RELEASES = sorted(Path(__file__).with_name("released").glob("*.json.gz"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_the_next_request_is_the_one_that_the_release_would_send(link, store, release):
    recorded = json.loads(gzip.decompress(release.read_bytes()))
    store.write(put={key: value.encode() for key, value in recorded["store"].items()})
    assert len(recorded["requests"]) == 3
    for request in recorded["requests"]:
        exchange = link.prepare(request["path"], request["headers"], json.dumps(request["body"]).encode())
        assert json.loads(exchange.body) == request["sent"] != request["body"], request["name"]


def test_a_refusal_that_a_release_stored_still_holds(link, provider, store):
    recorded = json.loads(gzip.decompress(RELEASES[1].read_bytes()))
    store.write(put={key: value.encode() for key, value in recorded["store"].items()})
    provider.clock.now = max(manifest.at for manifest in manifests(store))
    agent = ClaudeCode(link)
    agent.extra["model"] = "claude-sonnet-4-5"
    agent.step()
    assert provider.last.tools == agent.tools
