from dataclasses import replace

import msgspec
import pytest

from headroom_core.conversation.refusals import Failures
from headroom_core.stages import failure

LOST = b'{"error": {"details": {"error_code": "thread_not_found"}}}'


@pytest.mark.parametrize(
    ("earlier", "status", "error", "count", "withdraws"),
    [(0, 400, b"", 1, True), (0, 529, b"", 1, False), (1, 529, b"", 2, True), (1, 404, LOST, 1, False)],
)
def test_what_a_failure_counts_and_withdraws(link, ready, earlier, status, error, count, withdraws):
    admitted = replace(ready.admitted, status=replace(ready.admitted.status, failures=Failures(count=earlier)))
    outcome = failure.settle(
        link.engine._ledger, link.engine._lineage, replace(ready, admitted=admitted), status, error
    )
    failures = msgspec.json.decode(outcome.writes[admitted.status_keys.failures], type=Failures)
    assert (failures.count, failures.nothing_new, bool(outcome.warnings)) == (count, withdraws, withdraws)


def test_a_request_without_a_response_is_no_failure(link, ready):
    assert not failure.settle(link.engine._ledger, link.engine._lineage, ready, 0, b"").writes
