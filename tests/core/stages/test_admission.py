from dataclasses import replace

import pytest

from headroom_core.cache.clock import Moment
from headroom_core.conversation.refusals import Refusal, Scopes
from headroom_core.settings import Settings
from headroom_core.stages import admission, enrolment
from headroom_core.stages.status import Status
from headroom_core.usage.codes import Addition, Reason
from headroom_core.wire.shape import LateForm
from tests.support.today import ClaudeCode, Codex


@pytest.mark.parametrize(
    ("status", "halt"),
    [
        (Status(known=True), None),
        (Status(), Reason.STORE_DOWN),
        (Status(known=True, paused=True), Reason.PAUSED),
        (Status(known=True, refusals=Scopes({Addition.EDITS: Refusal(1, until=101)}, {}, {})), Reason.REJECTED),
        (Status(known=True, refusals=Scopes({}, {}, {Addition.EDITS: Refusal(2, until=101)})), Reason.EXTRA_USAGE),
        (Status(known=True, refusals=Scopes({}, {}, {Addition.EDITS: Refusal(2, until=99)})), None),
    ],
)
def test_what_halts_new_edits(ready, status, halt):
    assert admission._halt(ready.admitted.request, status, Settings(), Moment(100), store_down=False) is halt


def test_a_tool_that_is_declared_already_outlasts_a_refusal_elsewhere(ready):
    barred = Status(known=True, refusals=Scopes({}, {Addition.LATE_TOOL: Refusal(2, until=float("inf"))}, {}))
    admitted = replace(ready.admitted, status=barred)
    assert admitted.may_lose
    assert not replace(admitted, checkpoint=type(admitted.checkpoint)()).may_lose


@pytest.mark.parametrize(
    ("settings", "barred", "names", "late"),
    [
        ({}, (), ["headroom_retrieve"], LateForm.BY_NAME),
        ({}, [Addition.LATE_TOOL], ["headroom_retrieve"], None),
        ({}, [Addition.TOOL], [], LateForm.BY_NAME),
        ({"profile": "lossless"}, (), [], None),
        ({"memory": "tool", "project": "shop"}, (), ["headroom_retrieve", "memory_search", "memory_save"], None),
    ],
)
def test_the_terms_of_a_new_conversation(link, settings, barred, names, late):
    request = link.prepare(*ClaudeCode(link).request()).outgoing.admitted.request
    terms = enrolment.terms_for(request, Settings(**settings), barred, None, halted=False)
    assert ([tool.name for tool in terms.tools], terms.late) == (names, late)


def test_codexs_request_for_a_summary_is_a_chore(link):
    path, headers, body = Codex(link).request()
    asking = body.replace(b'], "stream"', b', {"type": "compaction_trigger"}], "stream"')
    assert [link.prepare(path, headers, each).outgoing.admitted.is_turn for each in (body, asking)] == [True, False]
