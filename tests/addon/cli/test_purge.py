from pathlib import Path

import pytest

from headroom_core.conversation import keys
from headroom_core.store import users
from headroom_core.store.base import DAY, Shelf
from headroom_mitm.report.statusline import status_file
from tests.core.store.support import age
from tests.support.agent import Agent, converse


def left(store):
    return {shelf for shelf in Shelf if store.count(shelf)}


@pytest.fixture
def used(link, store):
    converse(Agent(link))
    store.write(put={f"{keys.notes_of('shop')}1": b"A note."})
    return store


def test_it_deletes_originals_and_spares_the_rest_unless_it_is_told(headroom, used):
    assert headroom("purge").stdout.startswith("Deleted 2 audit texts, 1 original.\n")
    assert left(used) == {Shelf.LEDGER, Shelf.USAGE, Shelf.KEPT}
    headroom("purge", "--force")
    assert left(used) == {Shelf.USAGE, Shelf.KEPT}
    used.write(put={keys.PAUSED: b"1"})
    assert (
        "Deleted 0 audit texts, 0 originals, 4 usage records, 1 note." in headroom("purge", "--usage", "--notes").stdout
    )
    assert left(used) == {Shelf.KEPT}
    assert used.get([keys.PAUSED])


def test_a_sessions_status_goes_with_the_usage_records(headroom, used):
    status = Path(status_file("session"))
    status.parent.mkdir(parents=True, exist_ok=True)
    status.write_text("{}")
    users.enrol(used, "ann")
    headroom("purge")
    headroom("purge", "--user", "ann", "--usage")
    assert status.exists()
    headroom("purge", "--usage")
    assert not status.exists()


def test_older_than_spares_what_is_newer(headroom, used):
    age(used, 2 * DAY)
    for newer in ("3", "49h"):
        headroom("purge", "--force", "--usage", "--older-than", newer)
        assert left(used) == set(Shelf)
    headroom("purge", "--force", "--usage", "--older-than", "1.5d")
    assert left(used) == {Shelf.KEPT}


@pytest.mark.parametrize(("arguments", "hint"), [(["-1d"], "such as"), (["1mo"], "such as"), (["1d", "--notes"], "rm")])
def test_a_bad_age_gets_a_hint_and_deletes_nothing(headroom, used, arguments, hint):
    done = headroom("purge", "--older-than", *arguments, check=False)
    assert done.returncode == 2
    assert hint in done.stderr
    assert left(used) == set(Shelf)
