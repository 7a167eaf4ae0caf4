"""The service's definition for systemd and for launchd."""

import plistlib
import shutil
import subprocess

from headroom_mitm.launch.service_managers import Launchd, Systemd


def test_systemd_accepts_the_unit_whatever_is_in_the_paths(home, need):
    program = home / "a b/100% $HOME/python"
    program.parent.mkdir(parents=True)
    shutil.copy(need("true"), program)
    unit = home / Systemd.unit
    unit.write_bytes(Systemd().definition([str(program), "-m", "x"], {"XDG_STATE_HOME": '/it\'s "%h" \\ here'}))
    verify = [need("systemd-analyze"), "verify", "--man=no", unit]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert done.returncode == 0 and Systemd.unit not in done.stderr, done.stderr
    program.unlink()
    assert "a b/100% $HOME/python is not executable" in subprocess.run(verify, capture_output=True, text=True).stderr


def test_launchd_starts_it_at_login_and_after_a_failure():
    agent = plistlib.loads(Launchd().definition(["/a b/<python>", "-m", "x"], {}))
    assert agent["ProgramArguments"] == ["/a b/<python>", "-m", "x"]
    assert agent["RunAtLoad"] and agent["KeepAlive"] == {"SuccessfulExit": False}
