"""The status line, as Claude Code runs it."""

import json
import re
import subprocess
import sys

import pytest

from headroom_core.store.paths import state_folder
from headroom_mitm.report import statusline
from tests.support.agent import Agent
from tests.support.dialects import HOUR
from tests.support.links import Https
from tests.support.outputs import build_log
from tests.support.processes import BIN, bare_environment, eventually

LIMITS = "anthropic-ratelimit-unified-"


def run(home, given):
    command = [BIN / "headroom-statusline"]
    return subprocess.run(command, input=given, env=bare_environment(home), capture_output=True, encoding="utf-8")


def test_it_shows_the_sessions_saving_its_own_cache_and_the_plan(home, headroom, server, start_proxy, provider):
    provider.headers = {
        f"{LIMITS}status": "allowed",
        f"{LIMITS}5h-utilization": "0.34",
        f"{LIMITS}7d-utilization": "0.1",
    }
    agent = Agent(Https(server, start_proxy()))
    agent.cache_lifetime = HOUR
    given = json.dumps({"session_id": agent.headers["x-claude-code-session-id"], "cwd": "/größe"}, ensure_ascii=False)
    assert "no request seen" in run(home, given).stdout
    for turn in range(4):
        agent.run(f"pytest {turn}", build_log(turn))
    subagent = agent.subagent("Look.")
    subagent.cache_lifetime = 300
    subagent.step()
    total = json.loads(headroom("stats", "--json").stdout)["total"]
    saved = re.escape(f"${total['net_dollars_saved']:.2f} ({total['cost_saved_pct']:.0f}%)")
    line = rf"Headroom on · saved {saved} · cache 5\d min · plan 5h 34%, week 10%\n"
    eventually(lambda: re.fullmatch(line, run(home, given).stdout))
    headroom("pause")
    agent.step()
    eventually(lambda: run(home, given).stdout.startswith("Headroom paused"))


def test_it_says_when_a_session_gets_only_lossless_edits(home, server, start_proxy):
    agent = Agent(Https(server))
    agent.run("pytest", build_log())
    agent.link = Https(server, start_proxy())
    agent.step()
    given = json.dumps({"session_id": agent.headers["x-claude-code-session-id"]})
    eventually(lambda: run(home, given).stdout.startswith("Headroom lossless only (run /clear"))


@pytest.mark.parametrize(
    ("status", "line"),
    [
        ({"saved_tokens": 1200, "expires_at": 100}, "Headroom on · saved 1,200 tokens · cache expired"),
        (
            {"paid_dollars": 1.1, "saved_dollars": -0.1, "expires_at": 130},
            "Headroom on · lost $0.10 (10%) · cache under 1 min",
        ),
    ],
)
def test_a_model_without_a_price_a_loss_and_the_end_of_a_cache(status, line):
    assert statusline.line_for(status, now=100) == line


def test_bad_input_gets_one_sentence_and_an_id_is_no_path(home):
    for given in ("", "[]", "{}"):
        done = run(home, given)
        assert done.returncode == 1
        assert done.stderr.count("\n") == 1
    (state_folder() / "status").mkdir(parents=True)
    (state_folder() / "other.json").write_text('{"saved_tokens": 1}')
    assert statusline.read_status("../other") == {}


@pytest.mark.parametrize("variable", ["", "state"])
def test_its_files_are_in_the_state_folder(home, monkeypatch, variable):
    monkeypatch.setenv("XDG_STATE_HOME", variable and str(home / variable))
    assert statusline.status_folder() == str(state_folder() / "status")


def test_it_imports_nothing_heavy(home):
    probe = "import sys, headroom_mitm.report.statusline; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], env=bare_environment(home), text=True).split()
    assert not {"click", "headroom_core", "platformdirs", "typing"} & set(loaded)
