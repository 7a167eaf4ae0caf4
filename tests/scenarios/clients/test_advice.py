"""Each advised setting in the real, interactive clients, with their default features on.

If one of these fails after a client's upgrade, the advice has gone stale.
"""

import json
import os
import re
import subprocess
import sys
import time
from base64 import urlsafe_b64encode

import pexpect
import pytest

from headroom_core.settings import Settings
from headroom_mitm.advice import applied, review
from headroom_mitm.advice.evidence import Evidence
from headroom_mitm.advice.topics import window
from headroom_mitm.recordings import files
from tests.support import mcp_server
from tests.support.dialects import HOUR
from tests.support.outputs import source
from tests.support.processes import bare_environment, eventually
from tests.support.provider import PRICES, Turn

TERMINAL_ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}
FOCUS_LOST = "\x1b[O"
LISTED = "listed"
SERVER = {"command": sys.executable, "args": [mcp_server.__file__, LISTED]}
CLAUDE_SETTINGS = '{\n    "permissions": {"defaultMode": "default", "allow": ["Bash"]},\n    "theme": "dark"\n}\n'
CODEX_CONFIG = f"""\
# Mine.
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "danger-full-access"

[analytics]
enabled = false

[mcp_servers.shop]
command = {json.dumps(SERVER["command"])}
args = {json.dumps(SERVER["args"])}

[projects."{{}}"]
trust_level = "trusted"
"""
CODEX_COUNTER = re.compile(rb'"gpt-.*" = \d+')
"""Codex counts in its settings how often it has shown a notice."""
CALLS = 3
SUGGESTED = "run the tests"


def purpose(received):
    return received.headers.get("x-claude-code-request-class", "main")


def is_turn(received):
    return received.tools and purpose(received) == "main" and b"thread_title" not in received.raw


def model(received):
    """For each `Task N`, it reads a few files and says so. For `Delegate`, it starts a subagent."""
    if not is_turn(received) or b"compaction_trigger" in received.raw:
        return Turn(SUGGESTED)
    said = [(n, part.text) for n, part in enumerate(received.parts) if part.kind == "user"]
    start, task = (
        [(n, found[0]) for n, text in said if (found := re.search(r"Task \d+|Delegate", text))] or [(0, "")]
    )[-1]
    done = sum(part.kind == "result" for part in received.parts[start:])
    if task == "Delegate" and not done:
        return Turn(calls=[("Agent", {"description": "Look", "prompt": "Look.", "subagent_type": "general-purpose"})])
    if done >= CALLS or not task.startswith("Task"):
        return Turn(f"Finished {task}.")
    command = f"cat m{done}.py"
    if "Bash" in received.tools:
        return Turn(calls=[("Bash", {"command": command})])
    return Turn(calls=[("exec", f"text((await tools.exec_command({{cmd: {json.dumps(command)}}})).output);")])


class Terminal:
    """An interactive client."""

    def __init__(self, person, command):
        self._provider = person.provider
        self._listed = person.folder / LISTED
        self._listed.unlink(missing_ok=True)
        options = {"env": person.environment, "cwd": person.folder, "dimensions": (50, 200)}
        self._child = pexpect.spawn(command[0], list(command[1:]), **options)
        self._shown = b""

    def __enter__(self):
        """A person is slower to write than an MCP server is to start."""
        self.until(self._listed.exists)
        self.idle(3)
        return self

    def __exit__(self, *failure):
        self.idle(2)
        deadline = time.monotonic() + 60
        while self._read() and time.monotonic() < deadline:
            self._child.send("\x03")
            self.idle(0.3)
        self._child.close(force=True)

    def asks(self, prompt):
        """Write a prompt, and wait until the model has answered and the client has had time for its chores."""
        self.types(prompt, "\r")
        self.until(lambda: self._provider.finished.count(f"Finished {prompt}.") > 0)
        self._provider.finished.clear()
        self.idle(2)

    def types(self, *keys):
        for key in keys:
            self._child.send(key)
            self.idle(1)

    def until(self, condition, seconds=120):
        try:
            eventually(lambda: self._read() and condition(), seconds)
        except AssertionError:
            pytest.fail(self._shown[-3000:].decode(errors="replace"))

    def idle(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end and self._read():
            pass

    def _read(self):
        """Whether the client is still there."""
        try:
            shown = self._child.read_nonblocking(65_536, 0.1)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self._shown += shown
        for query in filter(shown.__contains__, TERMINAL_ANSWERS):
            self._child.send(TERMINAL_ANSWERS[query])
        return True


class Person:
    """Someone with both clients, many skills and an MCP server, who uses only the shell."""

    def __init__(self, programs, server, home):
        self.provider = server.provider
        self.folder = home / "shop"
        self.environment = bare_environment(home) | {
            "PATH": os.pathsep.join([str(programs / "wheel"), str(programs / "clients"), os.environ["PATH"]]),
            "SHELL": "/bin/bash",
            "TERM": "xterm-256color",
            "SSL_CERT_FILE": str(server.ca_file),
            "CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat01-dummy",
            "DISABLE_AUTOUPDATER": "1",
        }

    def opens(self, *command):
        self.provider.received.clear()
        return Terminal(self, command)

    def works(self, *command, sessions=1, tasks=1):
        """The bill of some sessions, each of which starts with nothing cached."""
        before = self.provider.bill
        for _ in range(sessions):
            self.provider.forget_cache()
            with self.opens(*command) as terminal:
                for number in range(tasks):
                    terminal.asks(f"Task {number}")
        assert not self.provider.refusals
        return self.provider.bill - before

    def advise(self, *arguments, answers=""):
        options = {"env": self.environment, "input": answers, "capture_output": True, "text": True}
        done = subprocess.run(["headroom", "advise", *arguments], **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def takes(self, *settings):
        """Apply the mildest proposal for each of these settings, whatever it would save on such short sessions."""
        evidence = Evidence(Settings().prices)
        evidence.add_transcripts(files.sessions_in(files.client_folders()))
        (habits,) = evidence.habits.values()
        proposals = [each for topic in review.TOPICS for each in topic.proposals(habits)]
        applied.apply([next(each for each in proposals if each.setting == name) for name in settings], evidence.habits)

    def sent(self, text):
        return [received for received in list(self.provider.received) if text.encode() in received.raw]

    @property
    def turn(self):
        return [received for received in self.provider.received if is_turn(received)][-1]


def chatgpt_login():
    """Made-up, unsigned tokens. Only a login has image generation."""
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "acct-dummy", "chatgpt_user_id": "user-dummy"}
    claims = {"email": "a@example.com", "exp": 4_102_444_800, "https://api.openai.com/auth": account}
    encoded = [urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in ({"alg": "none"}, claims)]
    token = ".".join([*encoded, "dummy"])
    tokens = {"id_token": token, "access_token": token, "refresh_token": "dummy", "account_id": "acct-dummy"}
    return {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": time.strftime("%FT%TZ", time.gmtime())}


@pytest.fixture
def person(programs, server, provider, home, monkeypatch):
    if not server:
        return None
    monkeypatch.setitem(PRICES, "gpt-6.3-astra", (0.4, 10, 8, 40))
    provider.binds_reasoning = False
    provider.finished = []
    provider.policy = lambda received: provider.finished.append((turn := model(received)).text) or turn
    leave_titles_unbilled(provider)
    shop = home / "shop"
    shop.mkdir()
    for number in range(CALLS):
        (shop / f"m{number}.py").write_text(source(number, 60))
    for folder in (".claude", ".codex"):
        for number in range(25):
            (skill := home / folder / f"skills/chore-{number}").mkdir(parents=True)
            about = f"Do the shop's chore number {number}, when the stock has been counted and someone asks. " * 2
            (skill / "SKILL.md").write_text(f"---\nname: chore-{number}\ndescription: {about}\n---\nDo it.\n")
    (home / ".codex/auth.json").write_text(json.dumps(chatgpt_login()))
    (home / ".codex/config.toml").write_text(CODEX_CONFIG.format(shop))
    (home / ".claude/settings.json").write_text(CLAUDE_SETTINGS)
    state = {
        "hasCompletedOnboarding": True,
        "hasSeenAutoDefaultNudge": True,
        "projects": {str(shop): {"hasTrustDialogAccepted": True}},
        "mcpServers": {"shop": SERVER | {"alwaysLoad": True}},
        # The mock serves no feature flags. These turn on what is on for real users, and shorten the wait for a recap.
        "cachedGrowthBookFeatures": {"tengu_chomp_inflection": True, "tengu_sedge_lantern_config": {"delayMs": 1}},
    }
    (home / ".claude.json").write_text(json.dumps(state))
    return Person(programs, server, home)


def leave_titles_unbilled(provider):
    """Codex asks a small model for a title. The mock lists no models, so here it asks the main one, at odd moments."""
    meter = provider._meter

    def without_titles(dialect, model, received, *others):
        return meter(dialect, "small" if b"thread_title" in received.raw else model, received, *others)

    provider._meter = without_titles


def pretend_size(provider, monkeypatch, tokens):
    """Have the provider report this size for every request, until a compaction."""
    meter = type(provider)._meter

    def inflated(*arguments):
        read, *others = meter(provider, *arguments)
        return read if compactions(provider) else tokens - sum(others[:2]), *others

    monkeypatch.setattr(provider, "_meter", inflated)


def compactions(provider):
    return sum(purpose(each) == "compaction" or b"compaction_trigger" in each.raw for each in list(provider.received))


def apply_and_compare(person, command, settings_file, expected):
    """Work, take all advice, work again, and take it back."""
    before = person.works(*command, sessions=2, tasks=3)
    report = json.loads(person.advise("--json"))
    assert report["paid_dollars"] == pytest.approx(before, rel=0.02)
    assert {item["setting"] for item in report["advice"] if not item["by_hand"]} == expected

    original = settings_file.read_bytes()
    person.advise("--apply", answers="y\n" * 20)
    person.advise("--undo")
    assert settings_file.read_bytes() == original

    person.advise("--apply", answers="y\n" * 20)
    after = person.works(*command, sessions=2, tasks=3)
    predicted, measured = report["settings"]["saved_pct"], 100 * (1 - after / before)
    print(f"Predicted {predicted:.1f}%, measured {measured:.1f}%.")
    assert predicted == pytest.approx(measured, abs=2)
    since = json.loads(person.advise("--json"))
    assert not [item for item in since["advice"] if not item["by_hand"]]
    assert sum(each["saved_dollars"] or 0 for each in since["applied"]) == pytest.approx(before - after, rel=0.2)

    person.advise("--undo")
    assert CODEX_COUNTER.sub(b"", settings_file.read_bytes()) == CODEX_COUNTER.sub(b"", original)


def test_claude_code_saves_what_was_predicted(person, home):
    settings = home / ".claude/settings.json"
    expected = {"enableArtifact", "disableWorkflows", "permissions.deny", "skillOverrides", "promptSuggestionEnabled"}
    apply_and_compare(person, ["claude"], settings, expected)
    gone = {"Artifact", "Workflow", "ScheduleWakeup", "ReportFindings", "ListAgents", "mcp__shop__report_0"}
    assert "Bash" in person.turn.tools and not gone & set(person.turn.tools)
    assert not person.sent("SUGGESTION MODE") and not person.sent("- chore-7") and not person.sent("- dataviz")


def test_codex_saves_what_was_predicted(person, home):
    config = home / ".codex/config.toml"
    expected = {"agents.enabled", "web_search", "features.image_generation", "skills.include_instructions"}
    apply_and_compare(person, ["codex", "--no-daemon"], config, expected)
    opening = " ".join(part.text for part in person.turn.parts)
    assert not [sign for sign in ("spawn_agent", "web__run", "image_gen__", "chore-7") if sign in opening]


def test_claude_codes_lifetimes_and_tool_search(person, home):
    def lifetimes():
        with person.opens("claude") as terminal:
            terminal.asks("Delegate")
            terminal.until(lambda: any(purpose(each) == "subagent" for each in list(person.provider.received)))
        return {purpose(each): max(part.marked for part in each.parts) for each in person.provider.received}

    person.environment["ENABLE_TOOL_SEARCH"] = os.environ["ENABLE_TOOL_SEARCH"] = "false"
    assert lifetimes().items() >= {"main": HOUR, "subagent": 300}.items()
    loaded = set(person.turn.tools)
    person.takes("promptCacheTtl", "subagentPromptCacheTtl", "env.ENABLE_TOOL_SEARCH")
    assert lifetimes().items() >= {"main": 300, "subagent": HOUR}.items()
    deferred = {name.removeprefix("tool:") for name in applied.in_force()[-1].scenario.deferred if name != "mcp:shop"}
    assert loaded - set(person.turn.tools) == deferred


@pytest.mark.parametrize("command", [["claude"], ["codex", "--no-daemon"]], ids=["claude", "codex"])
def test_the_window_has_the_client_compact_where_it_is_priced(person, monkeypatch, command):
    def compacts_at(tokens):
        pretend_size(person.provider, monkeypatch, tokens)
        person.provider.finished.clear()
        with person.opens(*command) as terminal:
            terminal.types("Task 0", "\r")
            terminal.until(lambda: "Finished Task 0." in person.provider.finished or compactions(person.provider))
        return compactions(person.provider) > 0

    setting = window.SETTINGS["claude-code" if command == ["claude"] else "codex"]
    limit = setting.values[0] - setting.reserve
    assert not compacts_at(limit + 5000)
    person.takes(setting.name)
    assert not compacts_at(limit - 5000)
    assert compacts_at(limit + 5000)


def test_side_requests_are_recorded_by_the_proxy_and_end_when_advised(person):
    def steps_away(*command):
        with person.opens(*command) as terminal:
            for number in range(3):
                terminal.asks(f"Task {number}")
            terminal.types(FOCUS_LOST)
            long_enough = time.monotonic() + 40
            terminal.until(lambda: person.sent("The user stepped away") or time.monotonic() > long_enough)
        return len(person.sent("The user stepped away"))

    assert steps_away("headroom", "run", "--", "claude") == 1
    evidence = {item["setting"]: item["evidence"] for item in json.loads(person.advise("--json"))["advice"]}
    assert evidence["promptSuggestionEnabled"].startswith(f"{len(person.sent('SUGGESTION MODE'))} suggestions reread")
    assert evidence["awaySummaryEnabled"].startswith("1 ")
    person.advise("--apply", answers="y\n" * 20)
    assert steps_away("claude") == 0


def test_a_suggestion_that_was_taken_keeps_suggestions(person):
    with person.opens("claude") as terminal:
        for number in range(2):
            terminal.asks(f"Task {number}")
        terminal.types("\t", "\r")
        terminal.until(lambda: person.turn.parts and any(part.text == SUGGESTED for part in person.turn.parts))
    assert "promptSuggestionEnabled" not in person.advise("--json")
