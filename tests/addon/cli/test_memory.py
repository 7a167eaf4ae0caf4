"""`headroom memory`."""

import subprocess

import pytest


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
