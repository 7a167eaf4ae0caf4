import codecs

from tests.support.outputs import build_log
from tests.support.provider import MARKER

LOG = build_log()


def test_the_view_is_printed_and_its_original_can_be_shown(headroom):
    done = headroom("compress", input=LOG)
    assert "FAILED" in done.stdout
    assert len(done.stdout) < len(LOG) / 5
    assert done.stderr.endswith("tokens (logs).\n")
    assert headroom("show", MARKER.search(done.stdout)[0]).stdout == LOG


def test_the_command_decides_what_may_go(headroom):
    done = headroom("compress", "--command", "tail -300 build.log", input=LOG)
    assert (done.stdout, done.stderr) == (LOG, "Unchanged: the agent chose those lines.\n")


def test_a_bom_crlf_or_half_a_last_character_changes_nothing(headroom, home):
    clean = LOG.encode() + b"\n"
    views = set()
    for saved in (clean, codecs.BOM_UTF8 + clean.replace(b"\n", b"\r\n"), clean + "ö".encode()[:1]):
        (home / "build.log").write_bytes(saved)
        views.add(headroom("compress", "build.log").stdout)
    assert len(views) == 1


def test_a_file_that_is_not_utf_8_gets_a_message(headroom, home):
    (home / "wide.log").write_text(LOG, "utf-16")
    done = headroom("compress", "wide.log", check=False)
    assert done.returncode == 1
    assert "wide.log is not UTF-8 text (line 1)" in done.stderr
