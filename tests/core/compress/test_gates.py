import json
from dataclasses import replace

import pytest

from headroom_core.compress import router, tokens
from headroom_core.compress.context import Context
from headroom_core.compress.gates import MAX_CHARS, MIN_BYTES, Compressor
from headroom_core.compress.kinds import logs
from headroom_core.compress.marker import marker
from tests.core.compress.support import bash, numbered, records, shorten, source, view

LOG = records(250, errors=(97,))


def test_size_is_counted_in_bytes():
    assert shorten("x" * (MIN_BYTES - 1), bash("make")).reason == "too small"
    assert shorten("語" * (MIN_BYTES // 2), bash("make")).reason != "too small"


def test_a_result_past_the_limit_goes_out_whole():
    assert shorten("ok 1 - passes\n" * (MAX_CHARS // 10), bash("make")).reason == "too large"


def test_a_lossy_view_ends_in_the_marker_and_is_counted_with_it():
    outcome = shorten(LOG, bash("make"))
    assert outcome.lossy and outcome.view.endswith("\n" + marker(LOG))
    assert (outcome.tokens_before, outcome.tokens_after) == (tokens.count(LOG), tokens.count(outcome.view))


def test_a_lossless_view_has_no_marker():
    outcome = shorten(numbered(source(40), width=6), bash("cat -n a.py"))
    assert (outcome.view, outcome.lossy) == (numbered(source(40)), False)


def test_the_lossless_profile_leaves_nothing_out():
    assert "[view omits" not in view(LOG, bash("make"), profile="lossless")


def test_fewer_characters_are_not_enough():
    outcome = shorten(numbered(["x = " + "1 + " * 50] * 3, width=6), bash("cat -n a.py"))
    assert (outcome.view, outcome.reason) == (None, "token gate")


@pytest.mark.parametrize(("rule", "reason"), [("Bash(make:*)", "excluded"), ("Bash(ninja:*)", "")])
def test_an_excluded_result_goes_out_whole(rule, reason):
    assert Compressor([rule]).shorten(LOG, Context(bash("make all"))).reason == reason


def test_mixed_output_is_routed_run_by_run():
    paths = "\n".join(f"/home/dev/projects/shop/src/module_{n}.py" for n in range(30))
    diff = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x = 1\n+x = 2"
    data = json.dumps([{"id": n, "name": f"item {n}"} for n in range(9)], indent=2)
    outcome = shorten("\n".join([paths, diff, data, LOG]), bash("find . && git diff && ./dump && make"))
    assert outcome.compressors == ("listing", "diff", "json", "log")
    assert "-x = 1\n+x = 2" in outcome.view and "ERROR worker-1 handled request 97" in outcome.view


def test_a_compressor_that_raises_costs_only_its_saving(monkeypatch, caplog):
    def fail(run):
        raise ValueError(run.text)

    monkeypatch.setattr(router, "KINDS", (replace(logs.KIND, abridge=fail),))
    compressor = Compressor()
    outcomes = [compressor.shorten(LOG, Context(bash("make"))) for _ in range(4)]
    assert [outcome.reason for outcome in outcomes] == ["compressor failed"] * 3 + ["breaker open"]
    assert "ValueError" in caplog.text and "worker" not in caplog.text
