"""What the commands share: help, options and messages."""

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
