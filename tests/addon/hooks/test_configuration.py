"""The options that apply to a flow, and whether its client is still there."""

import subprocess
import sys

from mitmproxy.test import tflow

from headroom_mitm.hooks.configuration import Configuration
from headroom_mitm.launch.runs import Run
from tests.support.processes import bare_environment


def flow_of(user):
    flow = tflow.tflow()
    flow.metadata["proxyauth"] = (user, "password")
    return flow


def test_a_client_has_left_once_its_run_has_ended(home):
    script = "from headroom_mitm.launch.runs import Run; print(Run.begin({}, [], {}).user, end='')"
    ended = subprocess.check_output([sys.executable, "-c", script], env=bare_environment(home), text=True)
    configuration = Configuration()
    assert configuration.client_has_left(flow_of(ended))
    for user in (Run.begin({}, [], {}).user, "headroom-installed", "headroom-../..", "me"):
        assert not configuration.client_has_left(flow_of(user))
    assert not configuration.client_has_left(tflow.tflow())
