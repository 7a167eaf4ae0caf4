import json

from headroom_core.wire.call import Call
from tests.core.compress.support import (
    bash,
    chatter,
    records,
    shorten,
    view,
)

MAKE = bash("make")


def test_commits_are_not_records():
    text = "\n".join(f"2025-01-01 10:00:00 +0100 Bump the parser to 1.{n}" for n in range(60))
    assert view(text, bash("git log --format='%ci %s' | head -60")) == text


def test_a_report_with_ticks_is_not_a_log():
    text = "\n## Done\n" + "\n".join(f"  ✓ requirement {n} is met by the change" for n in range(40)) + "\n## Next\nNone"
    assert view(text, Call("1", "Task", {"prompt": "Review it"})) == text


def test_a_huge_log_may_quote_markdown():
    assert len(view("\n".join([*chatter(2_000), "1 failed"]) + "\n## Changes\nNone\n## Thanks\nAll", MAKE)) < 13_500


def test_json_inside_a_huge_log_does_not_earn_it_more_budgets():
    settings = json.dumps({f"option_{n}": n for n in range(30)})
    text = "\n".join(line for seed in range(10) for line in [*chatter(200, seed), settings])
    assert len(view(text, bash("docker logs app"))) < 13_500


def test_the_user_s_words_around_and_between_pasted_logs_stay():
    words = ["Warum schlägt das fehl?", "And this is from yesterday:", "Please fix it."]
    outcome = shorten("\n".join([words[0], records(200, (70,)), words[1], records(200), "", words[2]]), None)
    assert outcome.lossy and all(part in outcome.view for part in [*words, "ERROR worker-2 handled request 70"])


def test_the_user_s_prose_is_never_edited():
    assert shorten("Please look at the error in the checkout.\n" * 900, None).view is None
