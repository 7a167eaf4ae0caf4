"""What a conversation is given at its first request, and what that comes to in each later one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from headroom_core.cache import stabilisers
from headroom_core.conversation.ledger import Terms
from headroom_core.memory import recall
from headroom_core.memory.project import project_of
from headroom_core.read.request import Request
from headroom_core.settings import Settings
from headroom_core.tools.retrieve import RETRIEVE
from headroom_core.usage.codes import Addition
from headroom_core.usage.trial import Member
from headroom_core.wire.shape import LateForm, Tool
from headroom_core.wire.spans import dumps


@dataclass(frozen=True)
class OwnTools:
    """Our tools in one request."""

    names: Collection[str] = ()
    """The tools whose calls we answer."""
    offered: Sequence[Tool] = ()
    """Those that the model has, or gets with the first marker. Ours go wherever the client's go."""
    late: LateForm | None = None
    moved: bool = False
    """They were to come late, which this request's model cannot take. If needed, they are at the start."""
    refused: bool = False
    """The provider no longer takes them, so neither they nor markers go out."""


def terms_for(
    request: Request, settings: Settings, barred: Collection[Addition], member: Member | None, *, halted: bool
) -> Terms:
    """The terms of the conversation that a request opens. If it is `halted`, they may not change that request."""
    folder = project_of(request, settings.project)
    if member and member.held_out:
        return Terms(folder=folder, member=member)
    project = folder if settings.memory != "off" and not request.is_side and not halted else ""
    tools: list[Tool] = []
    if settings.profile != "lossless":
        tools.append(RETRIEVE)
    if project and settings.memory == "tool":
        tools += recall.TOOLS
    late = _late_form(request, tools, barred)
    if Addition.TOOL in barred or not _has_room(request, len(tools)):
        tools = []
    if halted and _changes_first_request(request, late):
        tools = []
    stabilise = settings.stabilise and request.client.policy.stabilisers and not halted
    return Terms(
        tools=_servable(request, tools),
        late=late,
        server_keeps_tools=request.wire.keeps_tools or request.tools is not request.envelope.tools,
        stabilise=stabilise,
        cache_key=stabilisers.cache_key(request) if stabilise else "",
        folder=folder,
        project=project,
        recalls=bool(project) and settings.memory == "tail",
        member=member,
    )


def own_tools(request: Request, terms: Terms, *, refused: bool, moved: bool) -> OwnTools:
    """Our tools in this request."""
    ours = _servable(request, terms.tools)
    names = [tool.name for tool in ours]
    on_server = not request.is_whole and terms.server_keeps_tools
    if refused or not (request.tools or on_server):
        return OwnTools(names, refused=refused)
    return OwnTools(names, ours, late=None if moved else terms.late, moved=moved)


def _late_form(request: Request, tools: Sequence[Tool], barred: Collection[Addition]) -> LateForm | None:
    """Only retrieval can wait for a marker, and only a coding agent has an opening that its users share."""
    if tools != [RETRIEVE] or not request.client.program.tolerant or Addition.LATE_TOOL in barred:
        return None
    return next(iter(request.wire.late_forms(request.envelope, request.betas)), None)


def _changes_first_request(request: Request, late: LateForm | None) -> bool:
    """Whether tools in this form are there from the start. A thread has to be given a deferred one then."""
    return late is None or (late is LateForm.BY_NAME and request.envelope.held)


def _has_room(request: Request, more: int) -> bool:
    """Whether the request has tools of the client's, and may have so many more."""
    if not request.tools:
        return False
    limit = request.wire.max_tools
    return limit is None or len(request.tools.elements()) + more <= limit


def _servable(request: Request, tools: Sequence[Tool]) -> list[Tool]:
    """Those whose calls we could answer. A name that the client declares itself is the client's."""
    if not request.retrieval:
        return []
    return [tool for tool in tools if not _client_declares(request, tool)]


def _client_declares(request: Request, tool: Tool) -> bool:
    return request.tools is not None and request.tools.holds(dumps(tool.name))
