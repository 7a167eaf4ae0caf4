"""Which project a conversation is about."""

import re

from headroom_core.read.client import PROGRAMS
from headroom_core.read.request import Request
from headroom_core.store.paths import project_root
from headroom_core.wire.spans import loads

_LEADS = b"|".join(program.states_folder for program in PROGRAMS if program.states_folder)
_STATED_FOLDER = re.compile(rb'(?:%s)((?:[^"\\<]|\\[^n])+)' % _LEADS)


def project_of(request: Request, configured: str) -> str:
    """The project of a first request, which holds no tool output that could claim another. Empty if unknown."""
    folder = request.client.project or configured
    if not folder and (stated := _STATED_FOLDER.search(request.body)):
        folder = loads(b'"%s"' % stated[1])
    if not folder:
        return ""
    return project_root(folder)
