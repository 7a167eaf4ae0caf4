import pytest

from headroom_core.conversation import keys
from headroom_core.conversation.ledger import RENEW_AFTER_S, Entry, Ledger, Terms, new_conversation
from headroom_core.store.base import StoreError
from headroom_core.store.resilient import ResilientStore
from headroom_core.usage.manifest import Action, Line, Reason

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


def test_a_conversation_in_use_is_renewed_hourly_with_its_originals(ledger):
    ledger.record(CONVERSATION, {"k": VIEW}, {})
    start = 1e9
    due = [ledger.due_for_renewal(CONVERSATION, start + seconds) for seconds in (0, RENEW_AFTER_S - 1, RENEW_AFTER_S)]
    assert due[0] == due[2] and not due[1] and RENEW_AFTER_S == 3600
    assert {keys.terms(CONVERSATION.id), keys.entry(CONVERSATION.id, "k"), keys.original("ab")} <= set(due[0])


def test_only_entries_that_are_in_use_are_written_back(ledger):
    ledger.record(CONVERSATION, {"used": VIEW, "rewound": OTHER}, {})
    ledger.due_for_renewal(CONVERSATION, 1e9)
    written = ledger.refill(CONVERSATION, ["used"])
    assert keys.entry(CONVERSATION.id, "used") in written and keys.entry(CONVERSATION.id, "rewound") not in written
    assert not ledger.refill(CONVERSATION, ["used"])
