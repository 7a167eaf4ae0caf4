import pytest

from headroom_core.conversation.ledger import Entry, Ledger, Terms, new_conversation
from headroom_core.store.base import StoreError
from headroom_core.store.resilient import ResilientStore
from headroom_core.usage.codes import Reason
from headroom_core.usage.manifest import Action, Line

VIEW = Entry(Line("Bash", Action.SHORTENED, hash="ab"), "A view.")
OTHER = Entry(Line("Bash", Action.SHORTENED), "Another view.")
ANSWER = Entry(Line("headroom_retrieve", Action.ANSWERED), "An original.")
CONVERSATION = new_conversation(Terms())


@pytest.fixture
def resilient(store):
    return ResilientStore(store)


@pytest.fixture
def ledger(resilient):
    return Ledger(resilient)


def stored(resilient):
    return Ledger(resilient).load(CONVERSATION, ["k"], [])["k"]


def test_the_first_decision_stands(ledger, resilient):
    ledger.record(CONVERSATION, {"k": VIEW}, {})
    assert Ledger(resilient).record(CONVERSATION, {"k": OTHER}, {})["k"].text == VIEW.text


def test_a_view_that_cannot_be_recorded_is_withdrawn_but_an_answer_is_not(ledger, resilient):
    resilient.fail(StoreError("It is down."))
    standing = ledger.record(CONVERSATION, {"k": VIEW, "a": ANSWER}, {})
    assert (standing["k"].text, standing["k"].line.reason, standing["a"]) == (None, Reason.STORE_DOWN, ANSWER)
    resilient.revive()
    assert stored(resilient).text is None


@pytest.mark.parametrize(
    ("events", "stands"), [("refused", False), ("accepted refused", True), ("refused accepted", True)]
)
def test_an_edit_that_any_request_got_accepted_stands(ledger, resilient, events, stands):
    ledger.record(CONVERSATION, {"k": VIEW}, {})
    for event in events.split():
        if event == "accepted":
            resilient.put_or_queue(ledger.accept(CONVERSATION, {"k": VIEW}))
        else:
            ledger.withdraw(CONVERSATION, {"k": VIEW})
    assert (stored(resilient).text == VIEW.text) == stands


def test_an_edit_whose_standing_is_unknown_is_not_withdrawn(ledger, resilient, monkeypatch):
    ledger.record(CONVERSATION, {"k": VIEW}, {})
    monkeypatch.setattr(resilient, "get_patiently", lambda keys: None)
    assert ledger.withdraw(CONVERSATION, {"k": VIEW}) == 0
    assert ledger.load(CONVERSATION, ["k"], [])["k"].text == VIEW.text


def test_nothing_is_kept_of_a_decision_that_can_be_made_again(ledger, resilient):
    resilient.fail(StoreError("It is down."))
    assert ledger.record_if_up(CONVERSATION, {"k": VIEW}, {}) is None
    resilient.revive()
    assert ledger.record_if_up(CONVERSATION, {"k": OTHER}, {})["k"].text == OTHER.text


def test_an_outage_is_noticed_once(ledger, resilient):
    assert ledger.lost_at(CONVERSATION, 100) == 0
    resilient.fail(StoreError("It is down."))
    assert [ledger.lost_at(CONVERSATION, now) for now in (200, 300)] == [200, 200]
