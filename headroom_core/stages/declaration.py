"""The edits that give the model our tools: at the start of the prompt, or just after the first marker."""

from functools import lru_cache

from headroom_core.cache import stabilisers
from headroom_core.compress import tokens
from headroom_core.read.history import Step
from headroom_core.stages.admission import Admitted
from headroom_core.stages.replay import Forms
from headroom_core.tools.answers import feature_of
from headroom_core.usage.manifest import Share
from headroom_core.wire.shape import LateForm
from headroom_core.wire.spans import dumps
from headroom_core.wire.splice import Edit, append, array_of, insert, replace


def edits(admitted: Admitted, forms: Forms) -> list[Edit]:
    """The edits to the request's tools, and to its history."""
    if admitted.tools.late:
        return _late_edits(admitted, forms, admitted.tools.late)
    array = admitted.request.tools
    ours = [dumps(admitted.request.wire.declaration(tool)) for tool in admitted.tools.offered]
    if array and admitted.conversation.terms.stabilise:
        return [replace(array, array_of([*stabilisers.sorted_tools(array), *ours]))]
    if array and ours:
        return [append(array, *ours)]
    return []


def is_declared_late(admitted: Admitted, forms: Forms) -> bool:
    """Whether the history, here or on the server, declares our tool."""
    if not admitted.tools.late:
        return False
    return _is_on_server(admitted) or _step_of_first_marker(admitted, forms) is not None


def cost(admitted: Admitted, forms: Forms) -> list[Share]:
    """What the definitions of our tools add to the prompt."""
    if admitted.tools.late and not is_declared_late(admitted, forms):
        return []
    declare = admitted.request.wire.declaration
    return [Share(tool.name, feature_of(tool.name), -_count(dumps(declare(tool)))) for tool in admitted.tools.offered]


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
    return admitted.checkpoint.declared and not admitted.request.is_whole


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
