"""Stabilisers, for clients that pay per token and take no care of the cache. Each is idempotent.

Tools are put in order by moving their bytes, so every value keeps its spelling. Cache markers and the cache key are
particular to an API shape: see `Wire.cache_hints`.
"""

from headroom_core.cache.drift import print_of
from headroom_core.hashing import digest, fingerprint
from headroom_core.memo import Memo
from headroom_core.read.request import Request
from headroom_core.wire.shape import CacheHints, Lifetime
from headroom_core.wire.spans import Node
from headroom_core.wire.splice import array_of, object_of

TOOL_SCHEMA_KEYS = frozenset({"input_schema", "parameters", "parametersJsonSchema", "parameters_json_schema"})
# Under these keys each member is a schema, and their order is the order in which the model writes its arguments.
SCHEMA_MAPS = frozenset({"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"})
SUBSCHEMAS = frozenset(
    {"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not", "if", "then", "else", "contains"}
)

_sorted: Memo[str, list[bytes]] = Memo(2 << 20)
_LAST_USED: Memo[str, float] = Memo(4096)


def sorted_tools(array: Node) -> list[bytes]:
    """The tools by name, unless one has a cache marker, each with its schema's keys sorted."""
    key = digest(array.raw)
    found = _sorted.get(key)
    if not found:
        tools = array.elements()
        if not any("cache_control" in tool.members() for tool in tools):
            tools.sort(key=_name)
        found = [_tool(tool) for tool in tools]
        _sorted.put(key, found, array.end - array.start)
    return found


def cache_key(request: Request) -> str:
    """A key that requests share if they have the same model, system prompt and tools."""
    tools = sorted_tools(request.envelope.tools) if request.envelope.tools else []
    system = [node.raw for node in request.system_prompt]
    return fingerprint(request.envelope.model, print_of(system), print_of(tools))


class MarkerPolicy:
    """Asks for a cache write only on evidence that it will be read: a one-off request must not pay for one."""

    def __init__(self) -> None:
        self._last_used = _LAST_USED.apart()

    def hints_for(self, request: Request, key: str, now: float, lifetime: Lifetime) -> CacheHints:
        """What is worth caching of a request with this `cache_key`."""
        last_used = self._last_used.get(key)
        self._last_used.put(key, now)
        recurs = last_used is not None and now - last_used < lifetime.seconds
        in_tool_loop = not request.opens and bool(request.tools or request.history.live.calls)
        return CacheHints(key, opening=in_tool_loop or recurs, history=in_tool_loop)


def _name(tool: Node) -> str:
    members = tool.members()
    return members.text("name") or members.members("function").text("name") or members.text("type")


def _tool(tool: Node) -> bytes:
    members = tool.members()
    if not members:
        return tool.raw
    parts = {key: _schema(node) if key in TOOL_SCHEMA_KEYS else node.raw for key, node in members.items()}
    if "function" in members:
        parts["function"] = _tool(members["function"])
    return object_of(parts)


def _schema(schema: Node) -> bytes:
    if schema.is_array:
        return array_of(map(_schema, schema.elements()))
    members = sorted(schema.members().items())
    if not members:
        return schema.raw
    return object_of({key: _keyword(key, node) for key, node in members})


def _keyword(key: str, node: Node) -> bytes:
    if key in SCHEMA_MAPS and node.is_object:
        return object_of({name: _schema(member) for name, member in node.members().items()})
    if key in SUBSCHEMAS:
        return _schema(node)
    return node.raw
