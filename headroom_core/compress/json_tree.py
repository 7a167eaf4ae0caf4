"""JSON as a tree whose leaves and keys are their source text, so that every value keeps its spelling.

A parser that returns numbers and strings would turn `1.10` into `1.1` and round a 20-digit id.
"""

import re

import orjson

type Node = str | list[Node] | dict[str, Node]

STRING = r'"(?:[^"\\\n]++|\\.)*+"'
STRINGS = re.compile(rf'({STRING})|".*+')
"""The second branch skips a string that does not close in its line, which would otherwise be scanned many times."""
NESTED = r'"(?:\{ ?\\["nr]|\[ ?[\[{\\])'
"""The start of a string that may hold JSON."""
MAX_DEPTH = 60
_TOKEN = re.compile(rf"{STRING}|[\[\]{{}}]|[^\s,:\[\]{{}}\"]++")


def is_valid(text: str) -> bool:
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True


def parse(text: str) -> list[Node] | None:
    """Returns the documents in a valid text, or None if a tree cannot hold them: too deep, or a key twice."""
    stack: list[list[Node]] = [[]]
    for token in _TOKEN.findall(text):
        if token == "[" or token == "{":
            if len(stack) > MAX_DEPTH:
                return None
            stack.append([])
        elif token == "]":
            items = stack.pop()
            stack[-1].append(items)
        elif token == "}":
            items = stack.pop()
            members = dict(zip(map(str, items[::2]), items[1::2], strict=True))
            if 2 * len(members) < len(items):
                return None
            stack[-1].append(members)
        else:
            stack[-1].append(token)
    return stack[0]


def unpacked(leaf: str) -> Node:
    """Returns a string that holds JSON as `{"$json":…}`, and any other leaf as it is."""
    if not re.match(NESTED, leaf):
        return leaf
    inner = orjson.loads(leaf)
    documents = is_valid(inner) and parse(inner)
    if not documents:
        return leaf
    return {'"$json"': documents[0]}


def dump(node: Node) -> str:
    if isinstance(node, str):
        return node
    if isinstance(node, list):
        return f"[{','.join(map(dump, node))}]"
    return "{" + ",".join([f"{key}:{dump(value)}" for key, value in node.items()]) + "}"


def string(text: str) -> str:
    """Returns the leaf for a string of ours."""
    return orjson.dumps(text).decode()
