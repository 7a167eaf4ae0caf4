from headroom_core.faults import contained


def outer(secret):
    inner(secret)


def inner(secret):
    raise ValueError(secret)


def test_a_fault_is_logged_once_with_its_frames_and_never_with_its_message(caplog):
    for _ in range(2):
        with contained("It costs a view."):
            outer("sk-" + "secret")
    first, second = caplog.messages
    assert "in outer" in first and "in inner" in first and "sk-secret" not in first
    assert first.startswith(second) and second.endswith("It costs a view.")
