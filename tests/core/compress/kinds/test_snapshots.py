import re

import pytest

from headroom_core.wire.call import Call
from tests.core.compress.support import view


@pytest.mark.parametrize(
    "entry",
    [
        '- link "Item {0}" [ref=e{0}] [cursor=pointer]:\n  - /url: /item/{0}?' + "utm=x&" * 30,
        'uid=1_{0} link "Item {0} of the spring catalogue"\n  uid=2_{0} StaticText "Item {0} of the spring catalogue"',
    ],
)
def test_a_snapshot_keeps_every_reference_and_name(entry):
    text = "\n".join(entry.format(n) for n in range(400))
    shown = view(text, Call("1", "browser_snapshot", {}))
    references = re.compile(r'ref=\w+|uid=\w+|link "[^"]*"')
    assert references.findall(shown) == references.findall(text) and len(shown) < 0.8 * len(text)
