import json
import random

import pytest

from headroom_core.compress.context import Seen
from tests.core.compress.reader import Reader
from tests.core.compress.support import (
    Conversation,
    bash,
    source,
    view,
)


def test_a_repeated_value_points_at_the_first():
    user = {f"field_{n}": f"https://example.org/users/dev/{n}" for n in range(20)}
    conversation = Conversation()
    conversation.send(bash("gh api a"), json.dumps({"id": 1, "user": user}))
    outcome = conversation.send(bash("gh api b"), json.dumps({"id": 2, "user": user}))
    assert outcome.targets == ("key0",)
    assert json.loads(outcome.view)["user"].startswith("[not repeated: same as the first value in `gh api a` above")


def test_a_value_points_only_at_a_call_that_its_name_singles_out():
    values = [f"{'The same first words. ' * 2}{word * 200}" for word in ("one ", "two ", "three ")]
    history = [Seen(f"key{n}", bash("gh api a"), json.dumps([value]), n) for n, value in enumerate(values)]
    views = [view(json.dumps({"body": value}), bash("gh api b"), history=history, turn=9) for value in values]
    assert ["not repeated" in each for each in views] == [True, False, True]


@pytest.mark.parametrize("seed", range(10))
def test_repeated_lines_of_a_string_can_be_rebuilt(seed):
    lines = [line + ' # "C:\\new"' for line in source(60)]
    changed = lines.copy()
    changed.insert(random.Random(seed).randrange(60), "added()")
    conversation = Conversation()
    conversation.send(bash("gh api a"), json.dumps({"patch": "\n".join(lines)}))
    shown = json.loads(conversation.send(bash("gh api b"), json.dumps({"patch": "\n".join(changed)})).view)["patch"]
    reader = Reader()
    reader.read(bash("gh api a"), "\n".join(lines))
    assert reader.read(bash("gh api b"), shown.replace("a JSON string in ", "")) == "\n".join(changed)
    assert reader.notes


def test_values_and_lines_together_draw_on_three_calls():
    conversation = Conversation()
    values = [f"value {n} " * 60 for n in range(3)]
    files = ["\n".join(source(20, f"file{n}")) for n in range(3)]
    for n, text in enumerate([*(json.dumps({"body": value}) for value in values[:2]), *files]):
        conversation.send(bash(f"./print {n}"), text)
    outcome = conversation.send(bash("./all"), "\n".join([json.dumps(values), *files]))
    assert len(outcome.targets) == 3 and outcome.view.count("not repeated") == 3
