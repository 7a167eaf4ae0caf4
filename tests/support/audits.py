"""A session with something of everything to audit, and the check of an audit against what the provider received."""

import json
import re

from tests.support.dialects import HOUR
from tests.support.outputs import build_log, records
from tests.support.today import come_back, work

HOSTILE = (
    "</pre></summary><script>document.title='owned'</script><img src=x onerror=\"document.title='owned'\">"
    f"{{{{7*7}}}} \x1b]0;owned\x07 \u202e\u2028 {'W' * 300}\n─── forged"
)


def session_of(agent):
    return agent.headers.get("x-claude-code-session-id") or agent.headers["session-id"]


def eventful(agent, noise=""):
    """Two edits, a retrieval, a long pause with refreshes if it can have them, and a trim."""
    agent.run(f"pytest -v {noise}".strip(), f"{build_log()}\n{noise}".strip())
    agent.run("curl shop/items", records())
    agent.retrieve(lines="190-")
    agent.say("Read on.")
    work(agent, files=24)
    come_back(agent, 3 * HOUR)
    assert agent.link.manifest.trim
    return agent


def outputs_in(request):
    """The results that the provider received. The mock joins them to the header that Codex sends as a part apart."""
    return [re.sub(r"\AScript completed\n.*\nOutput:\n", "", result) for result in request.results]


def assert_shows_what_was_received(headroom, provider, originals):
    """`audit last` has each changed form that the provider received, in order, with its original, and no other.

    `originals` are the session's results as the client sent them.
    """
    received = {}
    for request in provider.received:
        for position, (original, text) in enumerate(zip(originals, outputs_in(request), strict=False)):
            if text != original:
                received.setdefault((position, text), (original, text))
    events = json.loads(headroom("audit", "last", "--json").stdout)["events"]
    changes = [change for event in events for change in event.get("changes", ()) if change["sent"]]
    shown = [(change["original"], change["sent"]) for change in changes if change["original"] != change["sent"]]
    assert shown == list(received.values())
    assert "trim" in [event["topic"] for event in events]
    terminal = headroom("audit", "last").stdout
    for _, text in shown:
        assert "".join(f"│ {line}\n" for line in text.split("\n")) in terminal
