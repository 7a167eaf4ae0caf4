"""Conversations whose bills are compared with the reports on them."""

from headroom_core.conversation.usage_records import manifests
from headroom_core.usage.prices import load_prices
from headroom_core.usage.report import Report
from tests.support.agent import Agent
from tests.support.dialects import ANTHROPIC, HOUR, RESPONSES
from tests.support.outputs import build_log, records, source
from tests.support.provider import MARKER, Turn, retrieve

USERS = ("claude-key", "claude-login", "codex")
PAUSES_S = (400, 30, 700, 2 * HOUR, 500, 3 * HOUR)


def report_of(store):
    report = Report(load_prices())
    for manifest in manifests(store):
        report.add(manifest)
    return report


def work(agent, turns=18, asks_back=()):
    """In the turns of `asks_back`, the model first retrieves the newest result if that has a marker."""

    def model(received):
        if turn in asks_back and (ticket := MARKER.search(received.results[-1])):
            return Turn(calls=[retrieve(hash=ticket[1])])
        return Turn(f"Step {turn}.", [("Bash", {"command": f"{command} {turn}"})])

    agent.link.provider.policy = model
    for turn in range(turns):
        command, output = [("pytest", build_log), ("cat a.py", source), ("curl", records)][turn % 3]
        while agent.step(outputs=[output(turn)])[-1].name != "Bash":
            pass


def work_with_pauses(link, user):
    """A day of tasks, with breaks that a refresh bridges and others that end in a trim. The last is the night."""
    agent = Agent(link, RESPONSES if user == "codex" else ANTHROPIC)
    link.provider.binds_reasoning = False
    if user != "codex":
        agent.extra["model"] = "claude-opus-5-6"
        agent.headers["anthropic-beta"] = "inline-tools-2026-09-15"
    if user == "claude-key":
        agent.headers["x-api-key"] = "sk-ant-api03-dummy"
    if user == "claude-login":
        agent.cache_lifetime = HOUR
    for task, pause in enumerate(PAUSES_S):
        for step in range(3):
            number = 10 * task + step
            agent.run(f"cat module{number}.py", source(number, 150))
            agent.run(f"pytest -v {number}", build_log(number, 60))
            link.wait(20)
        agent.step(Turn("Done."))
        link.wait(pause)
        agent.say(f"Now task {task + 1}.")
    return agent
