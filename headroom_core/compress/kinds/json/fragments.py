"""JSON that does not parse because `head`, or a client's limit, has cut it. Every key and value stays in its order."""

import re
from dataclasses import replace

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.json_tree import STRING
from headroom_core.compress.kinds.base import Kind, Span, TextRun
from headroom_core.compress.kinds.json import documents, strings

_SCALAR = rf"{STRING}|-?\d[\d.eE+-]*+|true|false|null|\[\]|\{{\}}"
_LINE = rf"[ \t]*+(?:(?:{STRING}: ?)?(?:[\[{{]|(?:{_SCALAR}),?)|[\]}}],?)\r?$"
_MEMBER = rf"(?=[ \t]++{STRING}: )"
_FRAGMENT = re.compile(rf'^(?:{_MEMBER}{_LINE}(?:\n{_LINE}){{8,}}+|\[?\{{"\w++":.{{1000,}}+)', re.M)
"""Many lines of indented JSON, or one long line that opens as JSON."""
_LAYOUT = re.compile(rf"\r?\n[ \t]*+({STRING}:|) ?")


def find(run: TextRun) -> list[Span]:
    if '":' not in run.text or not documents.may_be_edited(run):
        return []
    return [fragment.span() for fragment in _FRAGMENT.finditer(run.text)]


def abridge(run: TextRun) -> str:
    return _LAYOUT.sub(r"\1", strings.abridged(replace(run, text=run.text.lstrip())))


FRAGMENTS = Kind(CompressorName.JSON, find, abridge=abridge, is_json=True)
