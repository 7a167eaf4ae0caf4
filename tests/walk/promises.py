"""The five promises and the accounts, judged by what the client sent and what the provider received and billed."""

import json
from dataclasses import dataclass

from headroom_core.conversation.usage_records import manifests
from headroom_core.usage.prices import load_prices
from headroom_core.usage.report import Report
from tests.support.dialects import ANTHROPIC, ASSISTANT, HOUR
from tests.support.provider import MARKER

RETRIEVE = "headroom_retrieve"
SHORTEST_PAUSE_S = 15 * 60


class Broken(AssertionError):
    pass


def require(condition, message):
    if not condition:
        raise Broken(message)


@dataclass
class Asked:
    """A request as the client is about to send it."""

    branch: object
    history: tuple
    session: str
    at: float
    answered: list | None
    """The prompt that the provider had for the response which it continues."""
    attempted: list | None
    """The prompt that it had for an earlier attempt at this request, which it did not refuse."""
    is_cached: bool
    """The provider has either of them in its cache."""


class Witness:
    """Sees each request go by, and knows nothing of how the engine decides."""

    def __init__(self, provider, tally):
        self.provider = provider
        self.tally = tally
        self._answered = {}
        self._attempted = {}
        self._last_asker = {}
        self._last_sent = {}

    def before(self, branch):
        agent = branch.proxied
        history = (agent.system, *agent.history)
        session = agent.headers.get("x-claude-code-session-id") or agent.headers.get("session-id", "")
        turn_ends = _end_of_last_turn(history)
        answered = self._answered.get(history[:turn_ends])
        # Once the turn before it has been generated anew, the same words are no retry.
        of_answer = self._attempted.setdefault(history[:turn_ends], {})
        attempts = (of_answer.get((session, history[:end])) for end in range(len(history), turn_ends, -1))
        attempted = next(filter(None, attempts), None)
        is_cached = any(self.provider.has_cached(prompt) for prompt in (answered, attempted) if prompt)
        return Asked(branch, history, session, self.provider.clock(), answered, attempted, is_cached)

    def after(self, asked, rounds, exchange, status, *, was_kept):
        """`rounds` are the requests that the provider received for it."""
        agent = asked.branch.proxied
        received = rounds[0]
        self.tally["requests"] += 1
        self._what_was_sent_stays_sent(asked, received)
        _the_rest_is_copied(asked, received, exchange)
        _no_output_is_lost(asked, received)
        self._last_sent[asked.branch.family] = asked.at
        # Our tool is declared after the user's last word, so it makes way for what the user adds to an attempt.
        attempt = received.parts[:-1] if received.parts[-1].kind == "tool" else received.parts
        of_answer = self._attempted[asked.history[: _end_of_last_turn(asked.history)]]
        of_answer[asked.session, asked.history] = None if status == 400 else attempt
        self._last_asker[asked.session, asked.history] = asked.branch, status == 200 and was_kept
        if status == 200 and was_kept:
            history = (agent.system, *agent.history)
            answered = history[: _end_of_last_turn(history)]
            self._answered[answered] = rounds[-1].parts
            self._attempted.pop(answered, None)

    def saw_own_requests(self, requests):
        for received in requests:
            self.tally["refreshes"] += 1
            require("x-api-key" in received.headers, "a request of our own was made under a login")

    def _what_was_sent_stays_sent(self, asked, received):
        agent = asked.branch.proxied
        earlier = asked.attempted or asked.answered
        asker, was_kept = self._last_asker.get((asked.session, asked.history), (None, False))
        if was_kept and asker is not asked.branch and not _extends(received, earlier):
            earlier = asked.answered  # Another terminal said the same. That binds this one to its own history only.
        if b"previous_" in received.raw:  # The server holds the history as it was answered.
            earlier = asked.answered
        if _extends(received, earlier):
            return
        self.tally["trims"] += 1
        require(_notes(received.parts) > _notes(earlier), "a history changed without a trim")
        require(not asked.is_cached, "a history changed that the provider still had cached")
        pause = max(SHORTEST_PAUSE_S, agent.cache_lifetime if agent.dialect is ANTHROPIC else HOUR)
        require(asked.at - self._last_sent[asked.branch.family] >= pause, "a trim came after too short a pause")
        require("x-claude-code-request-class" not in agent.headers, "a side request was trimmed")


def _extends(received, earlier):
    return not earlier or received.parts[: len(earlier)] == earlier


def _the_rest_is_copied(asked, received, exchange):
    written = [part for part in asked.history[1:] if _is_written(part)]
    require([part for part in received.parts if _is_written(part)] == written, "text outside a result was changed")
    sent = exchange.outgoing.admitted.request.body
    if exchange.manifest.member and exchange.manifest.member.held_out:
        require(received.raw == sent and not exchange.headers, "a held-out request was changed")
    if not exchange.manifest.marked:
        # No JSON library that we use spells a body as the client does.
        tail = json.dumps({"stream": True}).encode()[1:-1]
        require(tail in received.raw, "a body was written anew")


def _no_output_is_lost(asked, received):
    originals = {part.id: part.text for part in asked.history[1:] if part.kind == "result" and part.name != RETRIEVE}
    results = [part for part in received.parts if part.kind == "result"]
    require(originals.keys() <= {part.id for part in results}, "a result is missing")
    visible = None
    for part in results:
        original = originals.get(part.id, part.text)
        if MARKER.search(part.text) and part.id in originals:
            require(RETRIEVE in received.tools, "a marker went out without the tool")
        elif part.text != original and original.startswith("def "):
            visible = visible or {line for each in results for line in each.text.split("\n")}
            require(visible.issuperset(filter(None, original.split("\n"))), "a back-reference points at nothing")
        elif part.text != original:
            require(not original.startswith("tests/"), "a log lost lines and has no marker")


def nothing_private_is_stored(store):
    require(not [key for key, value in store.scan("") if b"-dummy" in value], "a credential is in the store")


def accounts_are_true(store, bill, direct_bill):
    """Returns by how many points the saving that `stats` reports is off."""
    report = Report(load_prices())
    for manifest in manifests(store):
        report.add(manifest)
    reported = report.total.cost_saved_pct
    true = 100 * (1 - bill / direct_bill)
    require(abs(reported - true) <= 1, f"stats reports a saving of {reported:.1f}%, and it was {true:.1f}%")
    return abs(reported - true)


def _end_of_last_turn(history):
    return max((end for end, part in enumerate(history[1:], 2) if part.kind in ASSISTANT), default=1)


def _is_written(part):
    return part.kind in ("user", "said", "call") and part.name != RETRIEVE


def _notes(parts):
    return sum(part.text.startswith("[Old output of") for part in parts)
