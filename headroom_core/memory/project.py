"""Which project a conversation is about."""

import re

from headroom_core.read.request import Request
from headroom_core.store.paths import project_root
from headroom_core.wire.spans import loads

# How Claude Code, Codex and Gemini CLI tell the model its working directory, as it looks inside a JSON string.
_STATED = re.compile(
    rb"(?:\\n - Primary working directory: |<environment_context>\\n\s*<cwd>|Workspace Directories:\*\*\\n\s*- )"
    rb'((?:[^"\\<]|\\[^n])+)'
)


def project_of(request: Request, configured: str) -> str:
    """For a first request, which holds no tool output that could claim another project. Empty if unknown."""
    folder = request.client.project or configured
    if not folder and (stated := _STATED.search(request.body)):
        folder = loads(b'"%s"' % stated[1])
    return project_root(folder) if folder else ""
