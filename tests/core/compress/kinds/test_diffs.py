import difflib
import random
import re

import pytest

from tests.core.compress.support import bash, source, view

GIT = bash("git diff")


def diff(path, old, new):
    body = difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm="")
    return "\n".join([f"diff --git a/{path} b/{path}", "index 1a2b3c4..5d6e7f8 100644", *body])


@pytest.mark.parametrize("seed", range(20))
def test_a_diff_can_be_rebuilt(seed):
    rng = random.Random(seed)
    files = []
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


LOCK = diff("uv.lock", source(30, "old"), source(40, "new"))


@pytest.mark.parametrize(
    "sequel",
    [
        " M uv.lock\n M cart.py",
        "     1\tTIMEOUT = 500\n     2\tRETRIES = 0",
        "--- old/cart.py\n+++ cart.py\n@@ -1 +1 @@\n-TIMEOUT = 5\n+TIMEOUT = 500",
        "+new_…900 tokens truncated…(total)\n+TIMEOUT = 500\n+RETRIES = 0",
    ],
)
@pytest.mark.parametrize("lock", [LOCK, LOCK.rsplit("\n", 9)[0]], ids=["whole", "cut off"])
def test_what_follows_a_lock_file_is_not_folded_with_it(lock, sequel):
    assert view(f"{lock}\n{sequel}", GIT).endswith(f"-30); original intact]\n{sequel}")


def test_a_formatter_s_diff_is_not_ranked_as_a_log():
    text = "\n".join(f'Diff in src/lib.rs:{n}:\n-Err("error: {n}" )\n+Err("error: {n}")' for n in range(900))
    assert view(text, bash("cargo fmt --check"), is_error=True) == text
