from headroom_core.conversation.checkpoint import Checkpoint, Edited, Growth, OnServer, decoded, encoded


def test_a_checkpoint_is_stored_flat_and_its_parts_share_no_name():
    checkpoint = Checkpoint("c", edited=Edited(trim="t"), growth=Growth(spent=2), on_server=OnServer(whole_turn=3))
    assert encoded(checkpoint) == b'{"conversation":"c","trim":"t","spent":2,"whole_turn":3}'
    assert decoded(encoded(checkpoint)) == checkpoint
    names = [name for part in (Checkpoint, Edited, Growth, OnServer) for name in part.__struct_fields__]
    assert len(names) == len(set(names))
