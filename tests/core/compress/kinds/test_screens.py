import pytest

from headroom_core.compress import terminal
from tests.core.compress.support import bash, view

WATCH = bash("gh run watch")
TITLES = ["Refreshing run status every 3 seconds.", "\x1b[H\x1b[2Jrun status", "Every 2.0s: ./jobs"]


def screen(done, title=TITLES[0], run=86920590):
    jobs = [f"job-{n} (ID {run + n}) on the large runner: {'done' if n < done else 'waiting'}" for n in range(12)]
    return "\n".join([title, "", *jobs, ""])


@pytest.mark.parametrize("title", TITLES)
def test_the_last_state_of_a_screen_stays(title):
    text = "\n".join(screen(done, title) for done in range(9)) + "\nThe run is over."
    note = "[view omits lines 1-120 (earlier states of the screen below); original intact]"
    assert view(text, WATCH).endswith(terminal.plain(f"{note}\n{screen(8, title)}\nThe run is over."))


@pytest.mark.parametrize("news", ["error: job-3 lost its runner", "warning: job-3 is slow", "Merged the pull request."])
def test_what_no_later_state_shows_stays(news):
    states = [screen(done) for done in range(9)]
    states[4] += news
    shown = view("\n".join(states), WATCH)
    assert "earlier states" in shown and news in shown


def test_each_of_two_watches_keeps_its_last_state():
    text = "\n".join(screen(done, run=run) for run in (86920590, 91000000) for done in range(5))
    shown = view(text, WATCH)
    assert screen(4) in shown and screen(4, run=91000000) in shown and screen(2) not in shown


def test_a_state_that_was_cut_off_replaces_none():
    text = "\n".join(screen(done) for done in range(9))[:-400]
    assert screen(7) in view(text, WATCH)
