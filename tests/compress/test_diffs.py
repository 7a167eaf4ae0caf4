import difflib
import random
import re

import pytest

from tests.compress.support import bash, source, view

GIT = bash("git diff")


def diff(path, old, new):
    body = difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm="")
    return "\n".join([f"diff --git a/{path} b/{path}", "index 1a2b3c4..5d6e7f8 100644", *body])


@pytest.mark.parametrize("seed", range(20))
def test_a_diff_can_be_rebuilt(seed):
    rng, files = random.Random(seed), []
    for n in range(4):
        old = [*source(20, f"file{n}"), "-- a/comment", '{"a": 1}']
        new = [rng.choice([line, line, "++ b/" + line, line + " # 語"]) for line in old[:-2]]
        files.append(diff(f"src/some dir/file_{n}.sql", old, new))
    text = "\n".join(files)
    shown = view(text, GIT)
    assert len(shown) < len(text)
    assert re.sub(r"(diff --git (a/.*) (b/.*)\nindex .*\n)", r"\1--- \2\n+++ \3\n", shown) == text


def test_a_lock_file_is_folded_unless_the_call_names_it():
    text = diff("uv.lock", source(30, "old"), source(40, "new"))
    assert view(text, GIT).endswith("[view omits lines 5-75 (generated file, +40 -30); original intact]")
    assert "new_39" in view(text, bash("git diff uv.lock"))


def test_changed_lines_stay_when_their_header_was_cut_off():
    text = "\n".join(f"+vendor/example.org/library/internal/file_{n}.go" for n in range(40))
    assert view(text, bash("git diff | tail -40")) == text
