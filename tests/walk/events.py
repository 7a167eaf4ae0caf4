"""What can happen in a walk. Each event is a function of the walk and of the branch that it happens to."""

import random
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from unittest.mock import patch

import msgspec

from headroom_core.cache import model, refresh, trim
from headroom_core.compress.marker import original_hash
from headroom_core.conversation import housekeeping, keys, trial
from headroom_core.store.base import DAY, Shelf, StoreError
from headroom_core.usage.trial import Trial
from tests.support.dialects import ASSISTANT, Part
from tests.support.outputs import build_log, records, source
from tests.support.provider import MARKER, Turn, retrieve
from tests.walk import promises
from tests.walk.promises import Broken, require
from tests.walk.world import CLIENTS, Branch, World, watching_for_faults

LENGTH = 45
CLEARED = "The output has moved to a file:"
SMALL = {
    trim: {"MIN_TOKENS": 1500, "SPARED_TOKENS": 2000, "SPARED_RESULTS": 2, "MILESTONE_TOKENS": 200, "WORKING_TURNS": 2},
    refresh: {"MIN_TOKENS": 1500},
    model: {"STEP_TOKENS": 200},
}
"""Thresholds at about a tenth, so that short histories reach them."""

EVENTS = {}
"""Each with its weight."""
MISHAPS = set()
"""The events that lose a response or its record, or confuse the clock, after which no account can be exact."""


def event(weight, *, mishap=False):
    def register(function):
        EVENTS[function] = weight
        if mishap:
            MISHAPS.add(function)
        return function

    return register


class Walk(World):
    def __init__(self, folder, seed):
        self.random = random.Random(seed)
        self.client = self.random.choice(list(CLIENTS))
        super().__init__(folder, self.client)
        self.originals = {}
        self.has_exact_accounts = self.random.random() < 0.5

    def output(self):
        """A command and its output: a file, one that was seen before, a log or records."""
        number = len(self.originals) + 1
        kind = self.random.choices(["new", "again", "log", "records"], [10, 5, 3, 2])[0]
        if kind == "log":
            command, text = "pytest", build_log(number, 80)
        elif kind == "records":
            command, text = "gh api items", records(number)
        elif kind == "again":
            earlier = self.random.randint(1, number)
            command, text = f"git show HEAD:m{earlier}.py", source(earlier, 25) + "\n" + source(-number - 999, 5)
        else:
            command, text = f"cat m{number}.py", source(number, 25)
        self.originals[original_hash(text)] = text
        return command, text

    def use_tools(self, branch, turns):
        for _ in range(turns):
            runs = [self.output() for _ in range(self.random.choice([1, 1, 2, 3]))]
            calls = [("Bash", {"command": command}) for command, _ in runs]
            self.step(branch, Turn(calls=calls), outputs=[text for _, text in runs])

    def prompt(self, branch):
        if branch.is_idle:
            branch.say(self.random.choice(["Go on.", "yes", f"Now do {self.random.random()}"]))

    def reply(self):
        return Turn(self.random.choice(["Done.", f"Did {self.random.random()}"]))


def walk(seed):
    """Play one walk. Returns what happened in it, and how far off its accounts were. Raises `Broken`."""
    with ExitStack() as stack:
        for module, values in SMALL.items():
            stack.enter_context(patch.multiple(module, **values))
        stack.enter_context(patch.object(trial, "random", random.Random(seed)))
        here = stack.enter_context(closing(Walk(stack.enter_context(tempfile.TemporaryDirectory()), seed)))
        trail = []
        try:
            with watching_for_faults():
                return here.tally, _play(here, trail)
        except Broken as broken:
            raise Broken(f"{broken} ({here.client}; seed {seed}, after {' '.join(trail[-10:])})") from None


def _play(here, trail):
    left_out = MISHAPS if here.has_exact_accounts else ()
    events = {each: weight for each, weight in EVENTS.items() if each not in left_out}
    first = here.branches[0]
    here.use_tools(first, 6)
    here.step(first, Turn("Read."))
    for _ in range(LENGTH):
        branch = here.random.choice([first, *here.branches[-3:]])
        (happen,) = here.random.choices(list(events), list(events.values()))
        trail.append(f"{here.branches.index(branch)}:{happen.__name__}")
        here.tally[happen.__name__] += 1
        here.wait(here.random.randint(1, 15))
        happen(here, branch)
    here.wait(DAY)
    promises.nothing_private_is_stored(here.store)
    if not here.has_exact_accounts:
        return 0.0
    here.tally["accounts checked"] += 1
    return promises.accounts_are_true(here.store, here.provider.bill, here.direct.bill)


# The user and the model.


@event(8)
def work(here, branch):
    here.prompt(branch)
    here.use_tools(branch, here.random.randint(1, 3))
    if here.random.random() < 0.7:
        here.step(branch, here.reply())


@event(6)
def finish(here, branch):
    here.prompt(branch)
    here.step(branch, here.reply())


@event(3)
def short_pause(here, branch):
    here.wait(here.random.choice([200, 330, 600, 850]))


@event(6)
def long_pause(here, branch):
    here.wait(here.random.choice([1000, 1300, 1900, 3700, 90_000]))


@event(3)
def ask_back(here, branch):
    finish(here, branch)
    results = [part.text for part in branch.last.parts if part.kind == "result"]
    markers = [each for text in results for each in MARKER.findall(text)]
    if not markers:
        return
    wanted = here.random.choice(markers)
    here.prompt(branch)
    asking = Turn(calls=[retrieve(hash=wanted)])
    if branch.proxied.cli:
        here.step(branch, asking, only_proxied=True)
        here.step(branch, Turn("Got it."))
    else:
        here.step(branch, asking, Turn("Got it."))
    here.tally["retrievals"] += 1
    require(branch.last.results[-1] == here.originals[wanted], "a retrieval did not return the original")


# The client.


@event(1.5)
def fork(here, branch):
    here.branches.append(branch.fork(same_session=False))


@event(1)
def second_terminal(here, branch):
    here.branches.append(branch.fork(same_session=True))


@event(2)
def rewind(here, branch):
    prompts = here.random.randint(1, 4)
    for agent in branch:
        kinds = [part.kind for part in agent.history]
        spots = [n for n, kind in enumerate(kinds) if n and kind == "user" and kinds[n - 1] in ASSISTANT]
        if spots:
            del agent.history[spots[-prompts:][0] :]
    if any(part.text.startswith(CLEARED) for part in branch.direct.history):
        here.has_exact_accounts = False  # No manifest says how much it has in common with the later prompts.
    branch.resend_whole()


@event(1)
def subagent(here, branch):
    task = f"Explore {here.random.random()}"
    child = Branch(*(agent.subagent(task) for agent in branch), family=object())
    here.branches.append(child)
    here.use_tools(child, 3)


@event(0.8)
def compact(here, branch):
    """The summary may quote markers, and the client may keep the last reply, without its thinking."""
    finish(here, branch)
    before = branch.proxied.link.manifest
    keeps_reply = branch.proxied.cli and here.random.random() < 0.5
    quoted = [found[0] for part in branch.last.parts for found in MARKER.finditer(part.text)]
    summary = Part("user", " ".join([f"Summary {here.random.random()}", *quoted[: 2 * branch.proxied.cli]]))
    for agent in branch:
        agent.history = [summary, agent.history[-1], Part("user", "Go on.")] if keeps_reply else [summary]
    if not keeps_reply:
        branch.family = object()
    branch.resend_whole()
    here.use_tools(branch, 2)
    after = branch.proxied.link.manifest
    # Without a session, a summary alone is a new conversation, which a trial may draw.
    is_new = not branch.proxied.cli
    require(
        after.enrolled or not before.enrolled or is_new, "a conversation was taken for a stranger after its compaction"
    )


@event(1.5)
def side_request(here, branch):
    if here.client.startswith("claude") and branch.is_idle:
        chore = branch.fork(same_session=True)
        for agent in chore:
            agent.headers["x-claude-code-request-class"] = "auxiliary"
            agent.held = False
        chore.say("Suggest a prompt.")
        here.step(chore, Turn("Try this."))


@event(1)
def change_model(here, branch):
    models = ["claude-opus-5-6", "claude-sonnet-5-6"] if here.is_claude else ["gpt-6-sol", "gpt-6.1-sol"]
    if branch.is_idle:
        for agent in branch:
            agent.extra["model"] = models[agent.extra.get("model", models[0]) == models[0]]
        branch.resend_whole()


@event(0.5)
def change_system_prompt(here, branch):
    """That invalidates its thinking, which the client then drops."""
    addition = f" Date {here.random.random()}"
    if branch.is_idle:
        for agent in branch:
            agent.system += addition
            agent.history = [part for part in agent.history if part.kind != "thinking"]
        branch.resend_whole()


@event(0.8)
def clear_results(here, branch):
    """The client empties its older results as it sends a request, as Gemini CLI does. Its thinking goes with them."""
    finish(here, branch)
    kept = here.random.randint(1, 6)
    note = f"{CLEARED} {here.random.random()}"
    for agent in branch:
        results = [part for part in agent.history if part.kind == "result" and part.name != promises.RETRIEVE]
        old = {part for part in results[:-kept] if not part.text.startswith(CLEARED)}
        if old:
            history = [part for part in agent.history if part.kind != "thinking"]
            agent.history = [replace(part, text=note) if part in old else part for part in history]
    branch.resend_whole()
    finish(here, branch)


@event(1, mishap=True)
def abort(here, branch):
    here.prompt(branch)
    here.step(branch, here.reply(), mishap="abort")
    if here.random.random() < 0.5:
        branch.say("[Request interrupted by user]")


# The provider.


@event(1.5)
def lose_responses(here, branch):
    here.provider.forget_responses()
    here.direct.forget_responses()


@event(1)
def overload(here, branch):
    here.prompt(branch)
    for _ in range(here.random.randint(1, 3)):
        here.step(branch, Turn(status=here.random.choice([429, 500, 529])))


@event(0.4, mishap=True)
def refuse(here, branch):
    """A refusal may withdraw an edit that the provider has cached for a response which was lost."""
    finish(here, branch)
    here.wait(here.random.choice([1, 4000]))
    here.prompt(branch)
    here.step(branch, Turn(status=400))
    here.step(branch, here.reply())


@event(1.5, mishap=True)
def cut_stream(here, branch):
    if branch.proxied.cli and not branch.proxied.held:
        here.prompt(branch)
        here.step(branch, here.reply(), mishap="cut")


# The proxies and their store.


@event(1)
def restart(here, branch):
    branch.proxied.link.restart()


@event(1)
def change_proxy(here, branch):
    branch.proxied.link = here.random.choice(here.proxies)


@event(1.5, mishap=True)
def kill(here, branch):
    if not branch.proxied.held:
        here.prompt(branch)
        here.step(branch, Turn(f"Partial {here.random.random()}"), mishap="kill")


@event(0.5, mishap=True)
def clock_put_right(here, branch):
    """A request goes out while the machine's clock is far behind."""
    proxy = branch.proxied.link
    proxy.behind = here.random.choice([2100, 5000])
    finish(here, branch)
    proxy.behind = 0
    proxy.restart()


@event(0.8)
def store_outage(here, branch):
    """Writes fail for a request or two."""
    store = branch.proxied.link.engine.store
    with patch.object(store.store, "write", side_effect=StoreError("It is locked.")):
        here.random.choice([work, finish])(here, branch)
    store.revive()


@event(0.4)
def pause_edits(here, branch):
    here.store.write(put={keys.PAUSED: b"1"})
    work(here, branch)
    here.store.delete([keys.PAUSED])


@event(0.4)
def start_trial(here, branch):
    here.store.write(put={trial.KEY: msgspec.json.encode(Trial("t", share=0.5, started=here.clock()))})


@event(0.6, mishap=True)
def evict(here, branch):
    """The store is over its cap. Its conversations are all in use, so only usage records may go."""
    housekeeping.keep_under(here.store, int(here.store.used() * 0.9), time.time())


@event(0.5)
def expire_originals(here, branch):
    here.wait(8 * DAY)
    lose_responses(here, branch)
    here.store.clear(Shelf.ORIGINALS)
