"""Stabilisers, for clients that pay per token and take no care of the cache. Each is idempotent.

Tools are put in order by moving their bytes, so every value keeps its spelling. Cache markers and the cache key are
particular to an API shape: see `Wire.keep_warm`.
"""

import time

from headroom_core.cache.drift import print_of
from headroom_core.cache.volatile import head_of
from headroom_core.conversation.ledger import Terms
from headroom_core.digest import digest, fingerprint
from headroom_core.memo import Memo
from headroom_core.read.request import Request
from headroom_core.wire.shape import Warmth
from headroom_core.wire.spans import Node
from headroom_core.wire.splice import array_of, object_of

CACHE_LIFETIME_S = 300
TOOL_SCHEMA_KEYS = frozenset({"input_schema", "parameters", "parametersJsonSchema", "parameters_json_schema"})
# Under these keys each member is a schema, and their order is the order in which the model writes its arguments.
SCHEMA_MAPS = frozenset({"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"})
SUBSCHEMAS = frozenset(
    {"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not", "if", "then", "else", "contains"}
)

_sorted: Memo[str, list[bytes]] = Memo(2 << 20)


def sorted_tools(array: Node) -> list[bytes]:
    if not (found := _sorted.get(key := digest(array.raw))):
        tools = array.elements()
        if not any("cache_control" in tool.members() for tool in tools):
            tools.sort(key=_name)
        _sorted.put(key, found := [_tool(tool) for tool in tools], array.end - array.start)
    return found


def cache_key(request: Request) -> str:
    tools = sorted_tools(request.envelope.tools) if request.envelope.tools else []
    return fingerprint(request.envelope.model, print_of([node.raw for node in head_of(request)]), print_of(tools))


class Thermostat:
    """Asks for a cache write only on evidence that it will be read: a one-off request must not pay for one."""

    def __init__(self) -> None:
        self._last_used: Memo[str, float] = Memo(4096)

    def warmth(self, request: Request, terms: Terms) -> Warmth:
        now, last = time.time(), self._last_used.get(terms.cache_key) or 0.0
        self._last_used.put(terms.cache_key, now)
        in_tool_loop = not request.opens and bool(request.tools or request.history.live.calls)
        return Warmth(terms.cache_key, head=in_tool_loop or now - last < CACHE_LIFETIME_S, history=in_tool_loop)


def _name(tool: Node) -> str:
    members = tool.members()
    return members.text("name") or members.members("function").text("name") or members.text("type")


def _tool(tool: Node) -> bytes:
    members = tool.members()
    parts = {key: _schema(node) if key in TOOL_SCHEMA_KEYS else node.raw for key, node in members.items()}
    if "function" in members:
        parts["function"] = _tool(members["function"])
    return object_of(parts) if members else tool.raw


def _schema(schema: Node) -> bytes:
    if schema.is_array:
        return array_of(map(_schema, schema.elements()))
    members = sorted(schema.members().items())
    return object_of({key: _keyword(key, node) for key, node in members}) if members else schema.raw


def _keyword(key: str, node: Node) -> bytes:
    if key in SCHEMA_MAPS and node.is_object:
        return object_of({name: _schema(member) for name, member in node.members().items()})
    return _schema(node) if key in SUBSCHEMAS else node.raw
