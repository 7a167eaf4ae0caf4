"""What a conversation is given at its first request, and how it is given the same on every later one."""

from collections.abc import Sequence

from headroom_core.cache import stabilisers
from headroom_core.conversation.ledger import Terms
from headroom_core.memory import recall
from headroom_core.memory.project import project_of
from headroom_core.read.request import Request
from headroom_core.settings import Settings
from headroom_core.stages.plan import Plan
from headroom_core.tools import answers as own_tools
from headroom_core.tools.retrieve import RETRIEVE
from headroom_core.usage.manifest import Share
from headroom_core.wire.shape import Tool
from headroom_core.wire.spans import dumps
from headroom_core.wire.splice import Edit, append, array_of, replace


def terms_for(request: Request, settings: Settings) -> Terms:
    """For a request that opens a conversation."""
    project = project_of(request, settings.project) if settings.memory != "off" and not request.is_side else ""
    tools = [RETRIEVE] if settings.profile != "lossless" else []
    tools += recall.TOOLS if project and settings.memory == "tool" else ()
    stabilise = settings.stabilise and request.client.policy.stabilisers
    return Terms(
        tools=_servable(request, tools) if request.tools else (),
        server_keeps_tools=request.wire.keeps_tools or request.tools is not request.envelope.tools,
        stabilise=stabilise,
        cache_key=stabilisers.cache_key(request) if stabilise else "",
        project=project,
        recalls=bool(project) and settings.memory == "tail",
    )


def tools_of(request: Request, terms: Terms) -> tuple[list[str], list[Tool]]:
    """The names of our tools, and those that the model has in this request: ours go wherever the client's go."""
    ours = _servable(request, terms.tools)
    on_server = not request.is_whole and terms.server_keeps_tools
    return [tool.name for tool in ours], ours if request.tools or on_server else []


def declare(plan: Plan) -> list[Edit]:
    array, ours = plan.request.tools, _declarations(plan)
    if array and plan.conversation.terms.stabilise:
        return [replace(array, array_of([*stabilisers.sorted_tools(array), *ours]))]
    return [append(array, *ours)] if array and ours else []


def cost(plan: Plan) -> list[Share]:
    return own_tools.cost_of([tool.name for tool in plan.tools], _declarations(plan))


def _declarations(plan: Plan) -> list[bytes]:
    return [dumps(plan.request.wire.declaration(tool)) for tool in plan.tools]


def _servable(request: Request, tools: Sequence[Tool]) -> list[Tool]:
    """A name that the client declares itself is the client's."""
    theirs = request.tools
    return [tool for tool in tools if request.retrieval and not (theirs and theirs.holds(dumps(tool.name)))]
