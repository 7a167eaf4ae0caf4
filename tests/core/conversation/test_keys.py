import pytest

from headroom_core.conversation import keys

ID = "0123456789abcdef01234567"
HASH = "fedcba9876543210fedcba98"


@pytest.mark.parametrize(
    "key",
    [
        keys.terms(ID),
        keys.entry(ID, f"{HASH}/deep"),
        keys.accepted(ID, HASH),
        keys.new_checkpoint(ID),
        keys.lease(ID, "300"),
        keys.pause(ID, ""),
        keys.audit(ID, "ab"),
        keys.last_request(ID, ""),
        keys.seen_page(ID, "page:1"),
        keys.seen(ID, HASH),
    ],
    ids=range(10),
)
def test_a_conversation_s_keys_name_it(key):
    assert keys.conversation_in(key) == ID
    assert not keys.original_in(key)
    assert keys.is_terms(key) == (key == keys.terms(ID))


def test_a_grant_names_its_original_and_its_scope():
    assert keys.original_in(keys.grant(ID, HASH)) == keys.original_in(keys.original(HASH)) == keys.original(HASH)
    assert keys.scope_in(keys.grant(ID, HASH)) == ID
    assert not keys.scope_in(keys.original(HASH))


def test_no_other_key_is_taken_for_a_conversation_s():
    others = [keys.anchor(1), keys.new_checkpoint(""), keys.grant(ID, HASH), keys.resumed_by(ID), keys.habit(1)]
    others += [keys.refusals(1), keys.dispatch(HASH, ID), keys.EVICTION]
    others += [keys.original(HASH), keys.new_usage(1), keys.notes_of("shop")]
    assert not any(map(keys.conversation_in, others))


def test_usage_sorts_by_time():
    assert keys.new_usage(9.5) < keys.usage_from(10) < keys.new_usage(10) < keys.new_usage(1e9)
