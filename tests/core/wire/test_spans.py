"""Promise 2, on random documents in random formatting."""

import json
import random

import pytest

from headroom_core.wire.spans import document
from headroom_core.wire.splice import Edit, replace, splice
from tests.support.agent import Agent
from tests.support.dialects import DIALECTS
from tests.support.outputs import build_log, records

STRINGS = ["", "a", '"', "\\", "{[,:]}", "é✓😀", "\n\t", '\\"', "\u2028"]


def value(rng, depth=0):
    kind = rng.randrange(5 if depth < 4 else 3)
    if kind < 3:
        return rng.choice([*STRINGS, 1.5, 10**15, None, True])
    members = [value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return members if kind == 3 else {f"{rng.choice(STRINGS)}{n}": member for n, member in enumerate(members)}


def written(rng, data):
    spaces = [rng.choice(["", " ", "\r\n\t"]) for _ in range(6)]
    separators = f"{spaces[0]},{spaces[1]}", f"{spaces[2]}:{spaces[3]}"
    text = json.dumps(data, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 1]), separators=separators)
    return (spaces[4] + text + spaces[5]).encode()


def leaves(node, expected):
    assert node.value == expected
    if node.is_object:
        members = node.members()
        assert list(members) == list(expected)
        return [leaf for key, member in members.items() for leaf in leaves(member, expected[key])]
    if node.is_array:
        return [leaf for pair in zip(node.elements(), expected, strict=True) for leaf in leaves(*pair)]
    return [node]


def test_every_span_is_its_value_and_bytes_outside_edits_are_copied():
    rng = random.Random(0)
    for _ in range(1500):
        body = written(rng, data := value(rng))
        chosen = [leaf for leaf in leaves(document(body), data) if rng.random() < 0.4]
        edits = [replace(leaf, b"\0") for leaf in rng.sample(chosen, len(chosen))]
        kept = splice(body, edits).split(b"\0")
        assert (
            b"".join(piece + old for piece, old in zip(kept, [*(leaf.raw for leaf in chosen), b""], strict=True))
            == body
        )


def test_elements_that_are_skipped_change_no_span():
    rng = random.Random(0)
    for _ in range(300):
        history = [value(rng) for _ in range(4)]
        body = written(
            rng, data := {"a": value(rng), "request": {"history": history, "b": value(rng)}, "c": value(rng)}
        )
        array = document(body).members().members("request")["history"]
        skip = range(array.start + 1, rng.choice(array.elements()).end)
        assert leaves(document(body, skip), data) == leaves(document(body), data)


def test_no_edit_is_no_change_at_all():
    body = b'{ "a" : 1.10 }'
    assert splice(body, []) is body


@pytest.mark.parametrize("edits", [[Edit(0, 3, b""), Edit(2, 4, b"")], [Edit(3, 99, b"")]])
def test_edits_that_overlap_or_leave_the_body_are_refused(edits):
    with pytest.raises(ValueError, match="overlaps"):
        splice(b"abcdef", edits)


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.name)
def test_a_request_in_any_formatting_changes_only_in_its_result(link, dialect):
    rng, agent = random.Random(1), Agent(link, dialect)
    agent.headers["user-agent"] = "Cursor/1"  # It gets neither our tool nor the stabilisers.
    for seed in range(20):
        agent = agent.subagent(f"Task {seed}.")
        agent.run("curl", records(seed))
        path, headers, body = agent.request()
        body = written(rng, json.loads(body) | {"unknown": value(rng), "n1": 10**20})
        before, after = body.split(json.dumps(records(seed)).encode())
        sent = link.prepare(path, headers, body).body
        assert sent.startswith(before) and sent.endswith(after)
        assert len(json.loads(sent[len(before) : -len(after)])) < len(records(seed))


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.name)
def test_a_damaged_request_is_never_an_internal_error_and_is_never_made_worse(link, dialect):
    rng, agent = random.Random(2), Agent(link, dialect, cli=False)
    agent.system = "Short."
    agent.run("pytest", build_log(lines=30))
    path, headers, body = agent.request()
    nodes = leaves(document(body), json.loads(body))
    nodes += [member for item in document(body).members().values() for member in item.elements()]
    for _ in range(400):
        at = rng.randrange(len(body))
        cut = Edit(at, min(at + rng.randrange(3), len(body)), rng.choice([b"", b'"', b"\\", b"}", b"\xff"]))
        swap = replace(rng.choice(nodes), written(rng, value(rng)))
        exchange = link.prepare(path, headers, damaged := splice(body, [swap if rng.random() < 0.7 else cut]))
        assert exchange.manifest.untouched != "internal error"
        assert exchange.body is damaged or json.loads(exchange.body.decode(errors="replace"))
