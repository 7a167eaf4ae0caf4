"""The service's definition for systemd and for launchd."""

import plistlib
import subprocess

from headroom_mitm.launch.service_managers import Launchd, Systemd


def test_systemd_accepts_the_units_whatever_is_in_the_paths(home, need, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", '/it\'s "%h" \\ here')
    units = [home / name for name in Systemd.units]
    for unit, text in zip(units, Systemd().definitions(["/bin/sh", "/a b/100% $HOME/start"], 20_001), strict=True):
        unit.write_bytes(text)
    done = subprocess.run([need("systemd-analyze"), "verify", "--man=no", *units], capture_output=True, text=True)
    assert done.returncode == 0 and "headroom" not in done.stderr, done.stderr
    assert '"/a b/100%% $$HOME/start"' in units[0].read_text()


def test_launchd_holds_the_port_starts_it_again_and_keeps_its_errors(home):
    agent = plistlib.loads(*Launchd().definitions(["/a b/<sh>", "x"], 20_001))
    assert agent["ProgramArguments"] == ["/a b/<sh>", "x"] and agent["RunAtLoad"] and agent["KeepAlive"] is True
    assert agent["Sockets"]["proxy"]["SockServiceName"] == "20001" and agent["StandardErrorPath"].startswith(str(home))
