import random

import pytest

from headroom_core.compress.kinds import paths
from tests.core.compress.support import bash, random_paths, run_of, unfolded_paths


@pytest.mark.parametrize("seed", range(30))
def test_a_list_of_paths_can_be_rebuilt(seed):
    listed = random_paths(random.Random(seed))
    shown = paths.tidy(run_of("\n".join(listed), bash("find .")))
    assert list(unfolded_paths(shown)) == listed and len(shown) < len("\n".join(listed))
