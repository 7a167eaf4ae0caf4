import re

import pytest

from tests.core.compress.support import Conversation, bash, read, shorten, view

NOTE = re.compile(r'\[the next (\d+) lines, indented here, start with "(.*)"\]')
LABELS = [
    "[test:unit] [shard-a] ",
    "checkout-web-1  | ",
    "@shop/checkout build: ",
    "src/checkout/payments/cart.ts:",
]


def labelled(label, count=30):
    return [f"{label}{n * 7} rule-{n * 7919:x} was not followed here" for n in range(count)]


def unfolded(shown):
    lines = iter(shown.split("\n"))
    for line in lines:
        if note := NOTE.fullmatch(line):
            yield from (note[2] + next(lines).removeprefix(" ") for _ in range(int(note[1])))
        else:
            yield line


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("ending", ["", "Found 30 errors in 1 file"])
def test_a_label_is_said_once_and_nothing_is_lost(label, ending):
    lines = ["starting", *labelled(label), f"{label}1", *labelled("other/pkg lint: then "), ending]
    outcome = shorten("\n".join(lines), bash("make lint"), is_error=bool(ending))
    assert outcome.view.count(label) == 1 and not outcome.lossy
    assert list(unfolded(outcome.view)) == lines


def test_a_log_loses_its_noise_first():
    passes = [f"@shop/checkout test: ok {n} - saves cart {n}" for n in range(40)]
    shown = view("\n".join([*passes, *labelled("@shop/checkout test: ")]), bash("make test"))
    assert "(passing tests)" in shown and shown.count("@shop/checkout test: ") == 2


@pytest.mark.parametrize(
    ("lines", "call"),
    [
        (labelled(LABELS[0]), read("notes.md")),
        (labelled(LABELS[0]), bash("make lint; cat notes.md")),
        (labelled("[warn] "), bash("make lint")),
        ([*labelled(LABELS[0]), "  and this is not the group's"], bash("make lint")),
    ],
)
def test_source_short_labels_and_groups_with_no_clear_end_stay(lines, call):
    assert view("\n".join(lines), call) == "\n".join(lines)


@pytest.mark.parametrize("label", ["[ERROR] [compile] ", "AssertionError: "])
def test_failures_that_are_still_there_are_shown_again_though_their_label_was_what_said_so(label):
    conversation = Conversation()
    text = "\n".join(labelled(label))
    first = conversation.send(bash("make lint"), text, is_error=True).view
    assert conversation.send(bash("make check"), text, is_error=True).view == first


def test_a_back_reference_never_stands_for_the_note():
    conversation = Conversation()
    steps = [f"step {n * 7919:x} of the usual preparation has ended" for n in range(12)]
    text = "\n".join([*steps, *(f"{LABELS[0]}then {step}" for step in steps), "the end"])
    conversation.send(bash("make lint"), text)
    shown = conversation.send(bash("make check"), text).view
    assert "not repeated" in shown and NOTE.search(shown)
