"""Every back-reference in a request leads a reader to the right lines, whatever has happened to the conversation.

A run is a random mix of reads, edits, retrievals, restarts, forks, trims and results that the client clears. After each
step, the request that the provider got is read from top to bottom, with nothing else to go by.
HEADROOM_FUZZ_SEEDS asks for more runs.
"""

import json
import os
import random
from dataclasses import replace

import pytest

from headroom_core.wire.call import Call
from tests.core.compress.reader import Reader
from tests.core.compress.support import numbered
from tests.support.agent import Agent
from tests.support.dialects import ANTHROPIC, RESPONSES
from tests.support.outputs import build_log, source
from tests.support.provider import MARKER, Turn, retrieve

CLEARED = "[Old tool result content cleared]"
SERVER_CLEARS = {
    ANTHROPIC: {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}},
    RESPONSES: {"truncation": "auto"},
}
STEPS = 30


class Session:
    """An agent at work on two files."""

    def __init__(self, agent, seed):
        self.agent = agent
        self.rng = random.Random(seed)
        self.files = {name: source(index).split("\n") for index, name in enumerate(["cart.py", "tax.py"])}
        self.originals = {}
        """What each read printed, by the id of its call."""
        self.notes = 0
        self.trimmed = 0

    def read(self):
        name = self.rng.choice(list(self.files))
        first = self.rng.choice([1, 1, 20, 60])
        last = self.rng.choice([100, 160])
        lines = self.files[name][first - 1 : last]
        forms = {
            f"cat {name}": "\n".join(self.files[name]),
            f"nl {name}": numbered(self.files[name]),
            f"sed -n {first},{last}p {name}": "\n".join(lines),
            f"nl {name} | sed -n {first},{last}p": numbered(lines, first),
        }
        self._run(*self.rng.choice(list(forms.items())))

    def edit(self):
        """Adds a line, or takes the added ones back, so that a file returns to a version that was seen."""
        name = self.rng.choice(list(self.files))
        if self.rng.random() < 0.3:
            self.files[name] = [line for line in self.files[name] if "edited" not in line]
        else:
            self.files[name].insert(self.rng.randrange(100), f"    edited({self.rng.randrange(999)})")
        self._run("./format", "Done.")

    def retrieval(self):
        """For a script, this puts turns into the history that the client never sees."""
        self.agent.run("pytest", build_log())
        self.agent.step(Turn("It failed."))
        self.agent.say("Look again.")
        turns = [Turn(calls=[retrieve(lines="1-3")]), Turn("Seen.")]
        if self.agent.cli:
            self.agent.step(turns.pop(0))
        self.agent.step(*turns)
        self.agent.say("Go on.")

    def clear(self):
        history = self.agent.history
        reads = [index for index, part in enumerate(history) if part.id in self.originals and part.kind == "result"]
        if reads:
            index = self.rng.choice(reads)
            history[index] = replace(history[index], text=CLEARED)
            self._drop_thinking()

    def fork(self):
        """Goes on in a fork, after its sibling has cleared a result and read on."""
        fork = self.agent.fork()
        self.clear()
        self.read()
        self.check()
        self.agent = fork

    def restart(self):
        self.agent.link.restart()

    def trim(self):
        """Enough new results push the old ones out of what a trim spares, and then the cache expires."""
        for _ in range(22):
            name = f"other_{self.rng.getrandbits(32)}.py"
            self._run(f"cat {name}", source(self.rng.getrandbits(32), functions=110))
        self.agent.step(Turn("Done."))
        self.agent.link.wait(2 * 86_400)
        self.agent.say("Go on.")

    def check(self):
        """Sends a request, and follows its notes."""
        self.agent.step(Turn("Noted."))
        self.agent.say("Go on.")
        parts = self.agent.link.provider.last.parts
        calls = {part.id: Call(part.id, part.name, json.loads(part.text)) for part in parts if part.kind == "call"}
        reader = Reader()
        for part in parts:
            if part.kind != "result" or part.id not in self.originals:
                continue
            text = reader.read(calls[part.id], part.text)
            if MARKER.search(text):
                self.trimmed += 1
            else:
                assert text in (self.originals[part.id], CLEARED)
        self.notes += reader.notes
        return reader.notes

    def let_the_server_clear(self):
        self.agent.extra = SERVER_CLEARS[self.agent.dialect]
        self._drop_thinking()

    def _run(self, command, output):
        self.agent.run(command, output)
        self.originals[self.agent.history[-1].id] = output

    def _drop_thinking(self):
        """A client has to, once it changes the history."""
        self.agent.history = [part for part in self.agent.history if part.kind != "thinking"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("HEADROOM_FUZZ_SEEDS", "2"))))
@pytest.mark.parametrize(("dialect", "cli"), [(ANTHROPIC, True), (ANTHROPIC, False), (RESPONSES, True)])
def test_every_note_resolves_in_the_request_as_sent(link, dialect, cli, seed):
    link.provider.binds_reasoning = dialect is ANTHROPIC
    session = Session(Agent(link, dialect, cli=cli), seed)
    weights = {Session.read: 12, Session.edit: 5, Session.clear: 2, Session.fork: 1, Session.restart: 1}
    steps = session.rng.choices(list(weights), list(weights.values()), k=STEPS)
    for step in (Session.retrieval, Session.trim):
        steps.insert(session.rng.randrange(STEPS // 3, STEPS), step)
    for step in steps:
        step(session)
        session.check()
    assert session.notes and session.trimmed
    session.let_the_server_clear()
    assert session.check() == 0
