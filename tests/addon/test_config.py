"""Where the options' values come from, for the command and for plain mitmproxy."""

import json
import re

import pytest

from headroom_mitm import config
from headroom_mitm.options import OPTIONS, PROXY_OPTIONS, BadOption, spelt
from tests.support.agent import Agent, converse
from tests.support.links import Https
from tests.support.outputs import build_log
from tests.support.processes import ROOT

OWN = ".config/headroom/config.toml"
MITMPROXYS = ".mitmproxy/config.yaml"


@pytest.fixture
def write(home):
    def write(name, text):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(text.encode())

    return write


def test_each_source_wins_over_the_one_before_and_config_names_it(headroom, home, write):
    write(OWN, "\ufeffmax_flows = 1\r\nheadroom_store_mb = 1\r\nmemory_tokens = 1\r\ntime_budget_ms = 1 # ms\r\n")
    write(MITMPROXYS, "headroom_store_mb: 2\nheadroom_memory_tokens: 2\nheadroom_time_budget_ms: 2\nlisten_port: 1")
    environment = {"HEADROOM_MEMORY_TOKENS": "3", "HEADROOM_TIME_BUDGET_MS": "3", "HEADROOM_PROFILE": ""}
    shown = headroom("config", "--set", "headroom_time_budget_ms=4", environment=environment).stdout
    rows = {tuple(line.split()) for line in shown.splitlines()}
    assert rows >= {
        ("headroom_profile", "default", "default"),
        ("headroom_max_flows", "1", str(home / OWN)),
        ("headroom_store_mb", "2", str(home / MITMPROXYS)),
        ("headroom_memory_tokens", "3", "HEADROOM_MEMORY_TOKENS"),
        ("headroom_time_budget_ms", "4", "--set"),
    }


@pytest.mark.parametrize("url", ["redis://me:hunter2@db/0", "redis://:hunter2,@db", "unix:///r.sock?password=hunter2"])
def test_config_shows_no_password(headroom, url):
    assert "hunter2" not in headroom("config", "--store", url).stdout


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (OWN, 'exclude = "Bash, Read"'),
        (OWN, 'exclude = ["Bash", "Read"]'),
        (MITMPROXYS, "headroom_exclude: Bash,Read"),
        (MITMPROXYS, "headroom_exclude: [Bash, Read]"),
    ],
)
def test_a_list_in_a_file_may_be_one_string(write, name, text):
    write(name, text)
    assert config.load().settings.exclude == ["Bash", "Read"]


def test_a_list_on_the_command_line_may_have_commas_or_be_repeated(home):
    assigned = ["headroom_exclude=Bash,Read", "headroom_exclude=Grep"]
    assert config.load(assigned).settings.exclude == ["Bash", "Read", "Grep"]
    assert config.load([], {"HEADROOM_EXCLUDE": "Bash,Read"}).settings.exclude == ["Bash", "Read"]


@pytest.mark.parametrize(("name", "text"), [(OWN, "exlude = []"), (MITMPROXYS, "headroom_exlude: []")])
def test_a_misspelt_key_is_named_with_its_file(home, write, name, text):
    write(name, text)
    with pytest.raises(BadOption, match=rf"{home / name}: .*exlude\. Did you mean headroom_exclude\?"):
        config.load()


def test_a_misspelt_variable_is_named_and_another_programs_is_not(headroom):
    told = headroom("config", environment={"HEADROOM_PROFIL": "lossless", "HEADROOM_TELEMETRY": "off"}).stderr
    assert told == "Headroom: HEADROOM_PROFIL is no option, and is ignored. Did you mean HEADROOM_PROFILE?\n"


@pytest.mark.parametrize(
    ("name", "text", "arguments"),
    [
        (OWN, 'exclude = "Read,Bash"', []),
        (MITMPROXYS, "headroom_exclude: Bash", []),
        (OWN, 'exclude = "Read"', ["--set", "headroom_exclude=Read,Bash"]),
    ],
)
def test_plain_mitmdump_reads_the_same(write, server, provider, start_proxy, name, text, arguments):
    write(name, text)
    agent = Agent(Https(server, start_proxy(*arguments)))
    agent.run("pytest", build_log())
    agent.step()
    assert provider.last.results == [build_log()]


def test_mitmdump_and_the_command_share_their_options(home, headroom, server, start_proxy):
    (home / ".mitmproxy").mkdir()
    (home / ".mitmproxy/config.yaml").write_text(f"headroom_store: sqlite://{home}/mine.db\nheadroom_exclude: [Re*]\n")
    converse(Agent(Https(server, start_proxy())))
    assert (home / "mine.db").exists() and json.loads(headroom("stats", "--json").stdout)["total"]["requests"] == 4


def test_the_script_that_the_command_prints_is_the_one_in_the_repository(headroom):
    assert headroom("addon").stdout == (ROOT / "headroom_addon.py").read_text()


def test_the_manual_lists_every_option_with_its_default():
    table = (ROOT / "docs/setup.md").read_text().partition("| `headroom_…` |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| `(\w+)`( \*)? \|(?: `(.+?)`)?", table, re.MULTILINE)
    declared = [(name, " *" * (name in PROXY_OPTIONS), spelt(option.default)) for name, option in OPTIONS.items()]
    assert sorted(rows) == sorted(declared)
