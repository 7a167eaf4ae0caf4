"""What the commands share: help, options and messages. Also `headroom memory`."""

import subprocess
import sys

import pytest

from headroom_mitm.cli import COMMANDS
from tests.support.processes import bare_environment


def test_help_imports_nothing_heavy(headroom, home):
    probe = "import sys, headroom_mitm.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], env=bare_environment(home), text=True).split()
    assert not {"mitmproxy", "headroom_core", "rich"} & set(loaded)
    assert set(COMMANDS) <= set(headroom("--help").stdout.split())
    assert "--set" in headroom("serve", "--help").stdout


@pytest.mark.parametrize("command", ["compress", "estimate"])
def test_an_unreadable_file_gets_a_message_that_names_the_cause(headroom, home, command):
    (home / "wide.jsonl").write_text('{"type": "user"}\n' * 3, "utf-16")
    for name, cause in (("wide.jsonl", "UTF-8"), ("absent", "exist" if command == "estimate" else "No such file")):
        done = headroom(command, name, check=False)
        assert done.returncode and name in done.stderr and cause in done.stderr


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
