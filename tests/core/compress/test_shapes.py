from headroom_core.compress.shapes import shape
from tests.core.compress.support import bash


def test_a_shape_depends_on_structure_and_not_on_content():
    one = shape('[{"id":1}]', bash("gh api a"))
    other = shape('[{"id":2,"secret":3}]', bash("gh api b"))
    assert one == other != shape("plain text", bash("gh api a"))
