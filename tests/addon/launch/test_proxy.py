"""The proxy's log."""

import logging
from contextlib import closing

from headroom_mitm.launch.proxy import LOG_BYTES, LogFile


def test_the_log_rotates_and_a_closed_one_gets_nothing(home):
    logger = logging.getLogger("headroom")
    with closing(LogFile("run.log")):
        for _ in range(20):
            logger.warning("x" * (LOG_BYTES // 5))
    logger.warning("Afterwards.")
    logs = sorted(home.glob(".local/state/headroom/logs/*"))
    assert [path.name for path in logs] == ["run.log", "run.log.1"]
    assert all(path.stat().st_size <= LOG_BYTES and "Afterwards" not in path.read_text() for path in logs)
