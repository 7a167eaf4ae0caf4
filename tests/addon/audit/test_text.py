import re

from headroom_core.conversation.audit import Change
from headroom_core.usage.manifest import Action, Line
from headroom_mitm.audit import text
from headroom_mitm.audit.events import AuditEvent, Topic

HASH = "a" * 24


def body(original, sent, room):
    change = Change(Line("Bash", Action.SHORTENED, hash=HASH), "make", sent, original)
    return "\n".join(text.body(AuditEvent(0, Topic.OMISSION, "", "", [change]), room))


def test_the_command_for_a_clipped_stretch_covers_all_of_it():
    original = "\n".join(["begin", *(f"step {number}" for number in range(5000)), "end"])
    shown = body(original, "begin\n[view omits lines 2-5001; original intact]\nend", room=2000)
    assert re.findall(r"headroom show.*", shown) == [f"headroom show {HASH} --lines 2-5001"]
    printed = shown.count(" ✂ step")
    assert f"{5000 - printed:,} more lines not shown here, to line 5001" in shown
    assert shown.endswith("5002 │ end") and len(shown) < 3000


def test_one_huge_line_is_clipped_too():
    shown = body("x" * 50_000, "x[view omits 49999 characters of line 1; original intact]", room=1000)
    assert "49,000 more characters" in shown and len(shown) < 2000
