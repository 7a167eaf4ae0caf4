import json

from msgspec.structs import replace

from headroom_core.conversation.ledger import Entry, Trim
from headroom_core.stages import declaration, replay
from headroom_core.usage.codes import Reason
from headroom_core.usage.manifest import Action, Line
from headroom_core.wire.splice import splice


def view(*targets):
    return Entry(Line("Bash", Action.SHORTENED), "A view.", targets=targets)


def result_keys(admitted):
    return [slot.key for slot in admitted.request.history.slots if slot.call]


def texts(forms):
    return [form.entry.text for form in forms.slots if form.slot.call]


def test_a_view_whose_target_is_in_another_form_gives_way_and_so_do_those_that_point_at_it(ready):
    first, second = result_keys(ready.admitted)
    assert texts(replay.resolve(ready.admitted, "t", {first: view(), second: view(first)})) == ["A view."] * 2
    entries = {first: view("gone"), second: view(first)}
    forms = replay.resolve(ready.admitted, "t", entries)
    assert texts(forms) == [None, None] and forms.slots[-1].entry.line.reason == Reason.TARGET_GONE
    assert entries[first].text == "A view."


def test_a_note_counts_only_where_a_trim_lists_it(ready):
    first, second = result_keys(ready.admitted)
    note = Entry(Line("Bash", Action.TRIMMED, hash="ab"), "A note.")
    entries = {first: view(), first + replay.TRIMMED: note, second: view(first)}
    assert texts(replay.resolve(ready.admitted, "t", entries)) == ["A view."] * 2
    trim = {"t": replace(note, text=None, trim=Trim([first]))}
    assert texts(replay.resolve(ready.admitted, "t", entries | trim)) == ["A note.", None]


def test_the_edits_change_the_slots_and_nothing_else(ready):
    request = ready.admitted.request
    forms = replay.resolve(ready.admitted, "t", {result_keys(ready.admitted)[0]: view()})
    expected = json.loads(request.body)
    expected["messages"][2]["content"][0]["content"] = "A view."
    assert json.loads(splice(request.body, replay.edits(ready.admitted, forms))) == expected


def test_the_tool_is_declared_and_charged_only_with_a_marker(ready):
    lossless = replay.resolve(ready.admitted, "t", dict.fromkeys(result_keys(ready.admitted), view()))
    assert not declaration.edits(ready.admitted, lossless) and not declaration.cost(ready.admitted, lossless)
    assert (
        declaration.edits(ready.admitted, ready.forms) and declaration.cost(ready.admitted, ready.forms)[0].tokens < 0
    )
