"""The edits that give the model our tools: at the start of the prompt, or just after the first marker."""

from collections.abc import Sequence
from functools import lru_cache

from headroom_core.cache import stabilisers
from headroom_core.compress import tokens
from headroom_core.read.history import Step
from headroom_core.stages.admission import Admitted
from headroom_core.stages.replay import Forms
from headroom_core.tools.answers import feature_of
from headroom_core.usage.manifest import Share
from headroom_core.wire.shape import LateForm, Tool
from headroom_core.wire.spans import dumps
from headroom_core.wire.splice import Edit, append, array_of, insert, replace


def edits(admitted: Admitted, forms: Forms) -> list[Edit]:
    """The edits to the request's tools, and to its history."""
    if admitted.tools.late:
        return _late_edits(admitted, forms, admitted.tools.late)
    array = admitted.request.tools
    ours = [dumps(admitted.request.wire.declaration(tool)) for tool in _given(admitted, forms)]
    if array and admitted.conversation.terms.stabilise:
        return [replace(array, array_of([*stabilisers.sorted_tools(array), *ours]))]
    if array and ours:
        return [append(array, *ours)]
    return []


def is_declared(admitted: Admitted, forms: Forms) -> bool:
    """Whether the model has the tool that waited for the first marker, by this request or on the server."""
    tools = admitted.tools
    if not tools.late and not tools.moved:
        return False
    if _is_on_server(admitted) or (tools.moved and admitted.checkpoint.edited.declared):
        return True
    return _step_of_first_marker(admitted, forms) is not None


def cost(admitted: Admitted, forms: Forms) -> list[Share]:
    """What the definitions of our tools add to the prompt."""
    declare = admitted.request.wire.declaration
    return [Share(tool.name, feature_of(tool.name), -_count(dumps(declare(tool)))) for tool in _given(admitted, forms)]


def _given(admitted: Admitted, forms: Forms) -> Sequence[Tool]:
    """The tools of ours that the model has."""
    waits_for_marker = admitted.tools.late or admitted.tools.moved
    if waits_for_marker and not is_declared(admitted, forms):
        return ()
    return admitted.tools.offered


def _late_edits(admitted: Admitted, forms: Forms, form: LateForm) -> list[Edit]:
    request = admitted.request
    tools = admitted.tools.offered
    found = []
    step = None if _is_on_server(admitted) else _step_of_first_marker(admitted, forms)
    if step:
        (last,) = request.history.spans(_last_from_user(step), 1)
        found.append(insert(last.end, b"," + dumps(request.wire.late_declaration(tools, form))))
    # A thread cannot be given a tool later. A deferred one is no part of the prompt until it is named.
    if form is LateForm.BY_NAME and request.tools and tools and (step or request.envelope.held):
        found.append(append(request.tools, *(dumps(request.wire.deferred_declaration(tool)) for tool in tools)))
    return found


def _is_on_server(admitted: Admitted) -> bool:
    return admitted.checkpoint.edited.declared and not admitted.request.is_whole


def _step_of_first_marker(admitted: Admitted, forms: Forms) -> Step | None:
    """The first step that needs the tool, of those that the model still sees."""
    steps = admitted.request.history.visible
    if admitted.tools.offered:
        for slot, entry in forms.edits:
            if entry.needs_tool and slot.turn >= steps[0].number:
                return steps[slot.turn - steps[0].number]
    return None


def _last_from_user(step: Step) -> int:
    """The index of a step's last item from the user. The client's own system messages, and its marker, come later."""
    return max(index for index, item in enumerate(step.rest, step.first + len(step.turn)) if item.role == "user")


@lru_cache(64)
def _count(declaration: bytes) -> int:
    return tokens.count(declaration.decode())
