from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.core.usage.support import report_of, work
from tests.support.agent import Agent
from tests.support.links import Https
from tests.support.processes import free_port


def test_the_dollars_are_those_of_the_report(server, start_proxy, store, provider):
    port = free_port()
    work(Agent(Https(server, start_proxy(metrics_port=port))), turns=5)
    with urlopen(f"http://127.0.0.1:{port}/metrics") as response:
        families = list(text_string_to_metric_families(response.read().decode()))

    def total(name):
        return sum(sample.value for family in families for sample in family.samples if sample.name == name)

    assert total("headroom_paid_dollars_total") == pytest.approx(provider.bill)
    assert total("headroom_net_dollars_saved") == pytest.approx(report_of(store).total.net_dollars_saved)
