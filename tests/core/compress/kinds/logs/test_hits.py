import pytest

from tests.core.compress.support import bash, shorten, view

SEARCH = bash("gh run view 7 --log | grep -n -C 5 error")


def hits(job, first):
    """Each hit with its stamp and colour, and as it is to be shown."""
    for n in range(first, first + 11):
        number = f"{n}{':' if n == first + 5 else '-'}"
        message = "error: no such file" if n == first + 5 else f"Compiling crate{n} v1.0.{n}"
        stamped = f"{number}{job}2026-01-01T10:00:{n % 60:02}.1234567Z ^[[1m{message}^[[0m"
        yield stamped, number + job * (n == first) + message


@pytest.mark.parametrize("jobs", [("", ""), ("lint\tRun cargo\t", "test\tRun cargo\t")])
def test_hits_in_a_ci_log_keep_their_numbers_messages_and_jobs(jobs):
    stamped, bare = zip(*hits(jobs[0], 20), ("--", "--"), *hits(jobs[1], 90), strict=True)
    outcome = shorten("\n".join(stamped), SEARCH)
    note, *lines, _ = outcome.view.split("\n")
    assert outcome.lossy and "timestamp (first 2026-01-01T10:00:20Z, last 2026-01-01T10:00:40Z)" in note
    assert lines == list(bare)


def test_a_job_is_not_named_again_after_a_jump_in_the_numbers():
    stamped, _ = zip(*hits("lint\tRun\t", 20), ("--", "--"), *hits("lint\tRun\t", 90), strict=True)
    assert view("\n".join(stamped), SEARCH).count("lint") == 1


@pytest.mark.parametrize("command", ["grep -n -C 5 error fixture.txt", "cat fixture.txt | grep -n -C 5 error"])
def test_the_stamps_in_a_fixture_stay(command):
    text = "\n".join(stamped for stamped, _ in hits("lint\tRun\t", 20))
    assert view(text, bash(command)) == text


@pytest.mark.parametrize(("job", "stay"), [("", True), ("lint\tRun\t", False)])
def test_in_a_saved_log_only_a_jobs_name_shows_that_they_are_not_the_programs_own(job, stay):
    text = "\n".join(stamped for stamped, _ in hits(job, 20))
    assert (view(text, bash("grep -n -C 5 error server.log")) == text) == stay
