"""The hosts that are decrypted."""

import re

import pytest

from headroom_mitm import hosts


@pytest.mark.parametrize(
    ("name", "is_decrypted"),
    [
        ("us.chatgpt.com", True),
        ("gov.chatgpt.com", True),
        ("eu.api.openai.com", True),
        ("mtls.api.openai.com", False),
        ("mtls-eu.api.openai.com", False),
        ("help.chatgpt.com", False),
    ],
)
def test_codexs_hosts(name, is_decrypted):
    assert bool(re.match(hosts.pattern(hosts.PROVIDERS), f"{name}:443")) == is_decrypted
    assert any(host.matches(name) for host in hosts.PROVIDERS) == is_decrypted
