from headroom_mitm.options import UserFiles
from tests.support.agent import Agent, converse


def test_learn_writes_a_file_that_start_up_reads_and_deleting_it_restores_the_defaults(headroom, link, home):
    for _ in range(5):
        converse(Agent(link))
    path = home / ".config/headroom/recommendations.toml"
    assert "1 recommendation." in headroom("learn").stdout
    assert 'family = "claude-sonnet"' in path.read_text()
    assert "größe" not in path.read_text()
    headroom("purge", "--usage")
    assert "1 recommendation." in headroom("learn").stdout
    assert len(UserFiles.read().gentler) == 1
    path.unlink()
    assert not UserFiles.read().gentler
