"""The fates of an original's lines, in views that the real compressors made."""

import json

import pytest

from headroom_core.compress.context import Context, Seen
from headroom_core.compress.gates import Compressor
from headroom_core.tools.retrieve import selection
from headroom_core.wire.call import Call
from headroom_mitm.audit.comparison import Fate, compare
from tests.support.outputs import build_log, records, source

HITS = "\n".join(f"src/shop/basket/pricing.py:{n}:    total = price_of(item_{n * n})" for n in range(1, 60))


def compared(command, original, **context):
    outcome = Compressor().shorten(original, Context(Call("call_1", "Bash", {"command": command}), **context))
    assert outcome.view
    return compare(original, outcome.view, lossless=not outcome.lossy)


def fates(stretches, containing=""):
    return {each.fate for each in stretches for line in each.original if containing in line}


def test_a_search_that_is_only_grouped_by_file_loses_nothing():
    assert fates(compared("grep -rn price_of src", HITS)) == {Fate.REFORMATTED}


def test_json_without_its_indentation_loses_nothing():
    assert fates(compared("curl shop/items", records())) == {Fate.REFORMATTED}


def test_a_line_that_loses_only_its_colour_is_not_left_out():
    stretches = compared("pytest -v", build_log().replace("FAILED", "\x1b[31mFAILED\x1b[0m"))
    assert fates(stretches, "FAILED") == {Fate.REFORMATTED}
    assert fates(stretches, "test_case[20] ") == {Fate.OMITTED}
    assert fates(stretches, "1 failed") == {Fate.KEPT}


def test_of_a_search_with_one_huge_line_only_that_is_cut():
    huge = "src/shop/basket/pricing.py:99:price_of=" + "".join(f"a{n};" for n in range(3000))
    stretches = compared("grep -rn price_of src", f"{HITS}\n{huge}")
    assert fates(stretches, ":99:") == {Fate.CUT}
    assert fates(stretches, "total") == {Fate.REFORMATTED}


def test_rows_that_a_sample_drops_are_never_called_reformatted():
    assert fates(compared("curl shop/items", records(rows=3000)), "Item 1234") == {Fate.CUT}


def test_a_back_reference_is_told_from_an_omission():
    earlier = Seen("key", Call("call_0", "Bash", {"command": "cat a.py"}), source(), turn=1)
    stretches = compared("cat b.py", source() + "\nprint('new')", history=[earlier], turn=5)
    assert fates(stretches) == {Fate.KEPT, Fate.REFERRED}


def test_a_line_that_lost_words_is_not_called_reformatted():
    (stretch,) = compare("12:00:01 one\n12:00:02 two", "one\ntwo", lossless=False)
    assert stretch.fate is Fate.CUT


def test_a_note_that_the_output_itself_holds_hides_nothing():
    original = "[view omits lines 1-3; original intact]\nkept\nalso kept\n"
    assert fates(compare(original, original + "<<ccr:0>>", lossless=False), "kept") == {Fate.KEPT}


@pytest.mark.parametrize("escaped", [False, True])
def test_every_stretch_has_the_numbers_that_show_takes(escaped):
    original = build_log()
    if escaped:
        original = json.dumps({"chunk_id": "a1", "exit_code": 1, "output": original})
    stretches = [each for each in compared("pytest -v", original) if each.original]
    assert Fate.OMITTED in fates(stretches)
    assert [line for each in stretches for line in each.original] == build_log().split("\n")
    for each in stretches:
        assert selection(original, f"{each.first}-{each.last}", "") == "\n".join(each.original)
