from headroom_core.compress.context import Seen
from headroom_core.conversation.seen import PAGE_KEYS, SeenResults
from headroom_core.store.resilient import ResilientStore
from headroom_core.wire.call import Call


def test_a_long_held_history_is_listed_briefly_stored_once_and_read_back_whole(store):
    resilient = ResilientStore(store)
    seen_results = SeenResults(resilient)
    results = []
    for turn in range(200):
        results.append(Seen(f"key{turn}", Call(f"c{turn}", "Bash", {}), f"Output {turn}.", turn))
        listed, writes = seen_results.hand_down("c", results)
        assert len(writes) == 1 + (len(results) % PAGE_KEYS == 0)
        resilient.put_or_queue(writes)
    assert len(listed) == 200 // PAGE_KEYS + 200 % PAGE_KEYS
    assert [seen.text for seen in SeenResults(resilient).on_server("c", listed)] == [seen.text for seen in results]
