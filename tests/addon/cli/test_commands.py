"""The commands that work on files and on the store."""

import codecs
import json
import subprocess
import sys

import pytest

from headroom_mitm.cli import COMMANDS
from headroom_mitm.options import UserFiles
from tests.support.agent import Agent, converse
from tests.support.outputs import build_log
from tests.support.processes import bare_environment
from tests.support.provider import MARKER

LOG = build_log()


def test_help_imports_nothing_heavy(headroom, home):
    probe = "import sys, headroom_mitm.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], env=bare_environment(home), text=True).split()
    assert not {"mitmproxy", "headroom_core", "rich"} & set(loaded)
    assert set(COMMANDS) <= set(headroom("--help").stdout.split())
    assert "--set" in headroom("serve", "--help").stdout


def test_compress_and_then_show(headroom):
    done = headroom("compress", input=LOG)
    assert "FAILED" in done.stdout and len(done.stdout) < len(LOG) / 5 and "tokens" in done.stderr
    marker = MARKER.search(done.stdout)[0]
    assert headroom("show", marker).stdout == LOG
    assert headroom("show", marker, "--lines", "2").stdout == LOG.split("\n")[1] + "\n"
    assert "no such original" in headroom("show", "0" * 24, check=False).stderr


def test_a_bom_crlf_or_half_a_last_character_changes_nothing(headroom, home):
    clean = LOG.encode() + b"\n"
    views = set()
    for saved in (clean, codecs.BOM_UTF8 + clean.replace(b"\n", b"\r\n"), clean + "ö".encode()[:1]):
        (home / "build.log").write_bytes(saved)
        views.add(headroom("compress", "build.log").stdout)
    assert len(views) == 1


@pytest.mark.parametrize("command", ["compress", "estimate"])
def test_an_unreadable_file_gets_a_message_that_names_the_cause(headroom, home, command):
    (home / "wide.jsonl").write_text('{"type": "user"}\n' * 3, "utf-16")
    for name, cause in (("wide.jsonl", "UTF-8"), ("absent", "exist" if command == "estimate" else "No such file")):
        done = headroom(command, name, check=False)
        assert done.returncode and name in done.stderr and cause in done.stderr


def test_demo_needs_nothing_and_stores_nothing(headroom, home):
    assert "headroom demo" in headroom("estimate", check=False).stderr
    assert MARKER.search(headroom("demo").stdout)
    assert not list(home.iterdir())


@pytest.mark.parametrize("on_redis", [False, True])
def test_memory_is_kept_per_project(headroom, home, request, on_redis):
    store = ["--store", request.getfixturevalue("redis").url] if on_redis else []
    for folder in ("shop/.git", "shop/src", "blog"):
        (home / folder).mkdir(parents=True)

    def memory(folder, *arguments, **options):
        return headroom("memory", *arguments, *store, cwd=home / folder, **options)

    note = memory("shop/src", "add", "Deploys go through staging.").stdout.split()[-1].rstrip(".")
    memory("shop", "add", "Prices are \x1b[31min cents.")
    assert memory("shop", "search", "deploying").stdout == f"{note}  Deploys go through staging.\n"
    assert memory("blog", "list").stdout == ""
    assert "no note" in memory("blog", "rm", note, check=False).stderr
    memory("blog", "rm", note, "--project", "../shop")
    assert memory("shop", "list").stdout.endswith("  Prices are \ufffd[31min cents.\n")


def test_a_worktree_and_a_relative_path_lead_to_the_checkout_s_notes(headroom, home, need):
    git = [need("git"), "-C", home / "shop", "-c", "user.name=x", "-c", "user.email=x@example.org"]
    for folder in ("shop", "impostor"):
        (home / folder).mkdir()
    for arguments in ("init", "commit --allow-empty -m x", "worktree add ../tree"):
        subprocess.run([*git, *arguments.split()], check=True, capture_output=True)
    (home / "impostor/.git").write_text((home / "tree/.git").read_text())
    headroom("memory", "add", "A note.", "--set", "headroom_project=.", cwd=home / "shop")
    listed = [headroom("memory", "list", cwd=home / folder).stdout for folder in ("tree", "impostor")]
    assert list(map(bool, listed)) == [True, False]


def test_learn_writes_a_file_that_start_up_reads_and_deleting_it_restores_the_defaults(headroom, link, home):
    for _ in range(5):
        converse(Agent(link))
    path = home / ".config/headroom/recommendations.toml"
    assert "1 recommendation." in headroom("learn").stdout
    assert 'family = "claude-sonnet"' in path.read_text() and "größe" not in path.read_text()
    headroom("purge")
    assert "1 recommendation." in headroom("learn").stdout and len(UserFiles.read().gentler) == 1
    path.unlink()
    assert not UserFiles.read().gentler


def test_stats_for_logins_lead_with_shares_and_users_can_set_prices(headroom, link, home):
    agent = Agent(link)
    for turn in range(4):
        agent.run(f"pytest {turn}", build_log(turn))
    first = headroom("stats").stdout.splitlines()[0]
    assert first.index("% of usage") < first.index("context window") < first.index("API-equivalent")
    listed = json.loads(headroom("stats", "--json").stdout)
    assert set(listed["by"]) == {"day", "client", "model", "conversation", "tool", "compressor"}

    (home / ".config/headroom").mkdir(parents=True)
    doubled = '[models]\r\n"claude-sonnet-4-5" = { input = 6, read = 0.6, output = 30, write = 1.25 }\r\n'
    (home / ".config/headroom/prices.toml").write_text(doubled, "utf-8-sig")
    total = json.loads(headroom("stats", "--json").stdout)["total"]
    assert total["net_dollars_saved"] == pytest.approx(2 * listed["total"]["net_dollars_saved"])
    (home / ".config/headroom/prices.toml").write_text('[models]\nm = { input = "6" }')
    assert "prices.toml cannot be read" in headroom("stats", check=False).stderr


@pytest.mark.parametrize(
    ("setting", "sentence"),
    [
        ("headroom_store=x", "The store URL should"),
        ("headroom_store_mb=big", "a whole number"),
        ("headroom_x=1", "no option"),
        ("profile=lossless", "headroom_profile"),
        ("headroom_project=../typo", "no folder"),
    ],
)
def test_a_bad_option_gets_one_sentence(headroom, setting, sentence):
    done = headroom("stats", "--set", setting, check=False)
    assert done.returncode == 1 and sentence in done.stderr and len(done.stderr.splitlines()) == 1
