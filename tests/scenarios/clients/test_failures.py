"""After `install` under a real `systemd --user`, both clients finish a turn whatever has gone wrong."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from headroom_mitm.standby.routes import REMEMBERED_S
from tests.support.background import proxies, workers
from tests.support.processes import Mitmproxy, eventually
from tests.support.provider import Turn

CGROUPS = Path("/sys/fs/cgroup")
CLIENTS = (["claude", "-p"], ["codex", "exec", "--skip-git-repo-check"])
SETTINGS = (".claude/settings.json", ".codex/config.toml")


def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


class Laptop:
    """A user's machine, with a small disk for the state folder and a Headroom that can be broken."""

    def __init__(self, user, home, programs):
        self.user, self.home, self.programs = user, home, programs
        self.state = home / ".local/state"
        self.state.mkdir(parents=True)
        mount("-t", "tmpfs", "-o", "size=16m", "state", self.state)
        for name in ("wheel", "wheel-tool"):
            shutil.copytree(programs / name, home / name, symlinks=True, copy_function=os.link)
            mount("--bind", home / name, programs / name)
        self.before = [(home / name).read_bytes() for name in SETTINGS]

    def systemctl(self, *arguments):
        return self.user.types("systemctl", "--user", *arguments)

    def restarts(self, meanwhile=lambda: None):
        """As between two logins."""
        self.systemctl("stop", "headroom.socket", "headroom.service")
        meanwhile()
        self.systemctl("start", "headroom.socket", "headroom.service")

    def status_line(self):
        settings = json.loads((self.home / SETTINGS[0]).read_text())
        environment = self.user.environment | settings["env"]
        command = settings["statusLine"]["command"]
        return subprocess.check_output(command, shell=True, input='{"session_id": "a"}', env=environment, text=True)

    def works(self, *, edited, told=""):
        """Each client finishes a turn, and the status line and `doctor` say what is wrong, if anything."""
        for client in CLIENTS:
            assert "Finished." in self.user.types(*client, "Go.")
            assert self.user.was_shortened() == edited
        assert (told or "no request seen") in self.status_line()
        with suppress(FileNotFoundError):
            doctor = self.user.types("headroom", "doctor", check=False)
            assert told in doctor and ("fix " in doctor) == bool(told), doctor

    def is_as_before(self):
        left = [*self.home.glob(".config/systemd/user/**/headroom*"), *self.home.glob(".codex/.env")]
        eventually(lambda: not proxies(self.home) and not workers(self.home))
        return not left and [(self.home / name).read_bytes() for name in SETTINGS] == self.before


@pytest.fixture
def laptop(user, home, programs, need):
    manager = need("systemd")
    if not user:
        yield None
        return
    mount("-t", "tmpfs", "run", "/run")
    mount("-t", "cgroup2", "cgroups", CGROUPS)
    for folder in ("/run/systemd/system", "/run/user/0"):
        Path(folder).mkdir(parents=True)
    user.environment["XDG_RUNTIME_DIR"] = "/run/user/0"
    group = CGROUPS / f"headroom-test-{os.urandom(4).hex()}"
    group.mkdir()
    machine = Laptop(user, home, programs)
    start = ["sh", "-c", f"echo $$ > {group}/cgroup.procs && exec {manager} --user"]
    systemd = subprocess.Popen(start, env={"HOME": str(home), "XDG_RUNTIME_DIR": "/run/user/0"})
    try:
        eventually(Path("/run/user/0/systemd/private").exists)
        assert "have systemd start the proxy" in user.types("headroom", "install", "--yes")
        yield machine
    finally:
        systemd.terminate()
        systemd.wait()
        for folder, _, _ in group.walk(top_down=False):
            folder.rmdir()


def test_kills_a_hang_stop_and_a_bad_option(laptop, user, home):
    laptop.works(edited=True)
    for victims, number in [(workers, signal.SIGTERM), (proxies, signal.SIGTERM), (proxies, signal.SIGKILL)]:
        victims(home)[0].send_signal(number)
        laptop.works(edited=True)
    workers(home)[0].send_signal(signal.SIGSTOP)
    assert "does not answer" in laptop.status_line()
    laptop.works(edited=True)

    user.types("headroom", "stop")
    laptop.works(edited=False, told="is stopped, and passes traffic through")

    options = home / ".config/headroom/config.toml"
    options.parent.mkdir()
    for text in ("profil = 'lossless'", "store = 'x'"):
        options.write_text(text)
        laptop.restarts()
        laptop.works(edited=True, told="uses the last good ones")
    options.unlink()
    user.types("headroom", "uninstall")
    assert laptop.is_as_before()


def test_a_full_disk_a_read_only_one_and_a_broken_store(laptop, user):
    def replays():
        user.types("claude", "--resume", session, "-p", "Again.")
        return user.was_shortened()

    session = str(uuid.uuid4())
    user.types("claude", "--session-id", session, "-p", "Go.")
    with (laptop.state / "headroom/proxy/start").open("a") as script:
        script.write("# Of an older version.\n")
    laptop.restarts(lambda: subprocess.run(["cp", "/dev/zero", laptop.state / "filler"], capture_output=True))
    laptop.systemctl("stop", "headroom.service")
    for _ in ("while only systemd has the port", "while the proxy runs"):
        assert "No space left" in user.types("headroom", "install", "--yes", check=False)
        assert replays()
    laptop.works(edited=False, told="cannot use its store")
    (laptop.state / "filler").unlink()

    laptop.restarts(lambda: mount("-o", "remount,ro", laptop.state))
    assert replays()
    laptop.works(edited=False, told="cannot use its store")
    mount("-o", "remount,rw", laptop.state)

    def damage():
        for path in laptop.state.glob("headroom/store.db*"):
            path.write_bytes(b"Not a database. " * 999)

    laptop.restarts(damage)
    laptop.works(edited=False, told="cannot use its store")


def test_an_upgraded_python_and_a_package_that_is_removed_first(laptop, user, home, programs, need):
    python = programs / "wheel-tool/headroom-mitm/bin/python"
    python.unlink()
    python.symlink_to("/gone/python")
    laptop.restarts()
    laptop.works(edited=False, told="or its Python is gone")

    (home / ".local/bin").mkdir()
    (home / f".local/bin/python3.{sys.version_info.minor}").symlink_to(Path(sys.executable).resolve())
    laptop.restarts()
    laptop.works(edited=True, told="Headroom on")

    folders = {"UV_TOOL_DIR": str(programs / "wheel-tool"), "UV_TOOL_BIN_DIR": str(programs / "wheel")}
    python.unlink()
    python.symlink_to(Path(sys.executable).resolve())
    subprocess.run([need("uv"), "tool", "uninstall", "headroom-mitm"], env=user.environment | folders)
    assert not shutil.which("headroom", path=user.environment["PATH"])
    laptop.works(edited=True, told="edits only until the next restart")
    laptop.restarts()
    laptop.works(edited=False, told="or its Python is gone")

    user.types("sh", "-c", laptop.status_line().split("`")[1])
    assert laptop.is_as_before() and "headroom" not in laptop.systemctl("list-units", "--state=active")
    for client in CLIENTS:
        assert "Finished." in user.types(*client, "Go.")


def test_moving_between_networks(laptop, user, home, server, started):
    office = started(Mitmproxy(home, server, "--proxyauth", "me:pass", "--ignore-hosts", ".*", addon=False))
    user.environment["HTTPS_PROXY"] = url = office.url.replace("//", "//me:pass@")
    laptop.works(edited=True)
    assert all(f"server connect api.{name}.com" in office.log for name in ("anthropic", "openai"))
    assert user.commands_network()["HTTPS_PROXY"] == url
    before = len(office.log)
    user.talks_to("codex", "In its daemon.")
    assert user.was_shortened() and "server connect api.openai.com" in office.log[before:]
    user.types("codex", "app-server", "daemon", "stop")

    user.types("headroom", "install", "--yes")
    office.kill()
    eventually(lambda: f"127.0.0.1:{office.port} is down" in user.types("headroom", "doctor", check=False))
    del user.environment["HTTPS_PROXY"]
    laptop.works(edited=True)
    assert "HTTPS_PROXY" not in user.commands_network()

    office.start()
    before = len(office.log)
    time.sleep(REMEMBERED_S)  # For that long, it is still taken to be down.
    user.types("claude", "-p", "Go.")
    assert "server connect api.anthropic.com" in office.log[before:]


def test_http_proxy_and_an_administrators_proxy_count_as_for_claude_code_itself(user, home, server, started):
    office = started(Mitmproxy(home, server, "--ignore-hosts", ".*", addon=False))
    user.types("headroom", "install", "claude", "--yes")
    user.environment["HTTP_PROXY"] = office.url
    user.types("claude", "-p", "Go.")
    assert user.was_shortened() and "server connect api.anthropic.com" in office.log

    del user.environment["HTTP_PROXY"]
    before = len(office.log)
    managed = home / "etc/claude-code/managed-settings.json"
    managed.parent.mkdir(parents=True)
    managed.write_text("{}")
    shutil.copy("/etc/hosts", home / "etc")
    mount("-t", "overlay", "-o", f"lowerdir={home / 'etc'}:/etc", "etc", "/etc")
    managed.write_text(json.dumps({"env": {"HTTPS_PROXY": office.url}}))
    user.types("claude", "-p", "Go.")
    assert user.was_shortened() and "server connect api.anthropic.com" in office.log[before:]

    managed.write_text(json.dumps({"env": {"NODE_EXTRA_CA_CERTS": str(server.ca_file)}}))
    assert "replaces our NODE_EXTRA_CA_CERTS" in user.types("headroom", "doctor", check=False)
    assert "taken back" in user.types("headroom", "install", "--yes", check=False)
    assert "Finished." in user.types("claude", "-p", "Go.")


def test_claude_codes_sandbox_is_as_strict_as_without_us_and_sees_real_certificates(user, home, server, need, provider):
    need("bwrap"), need("socat")
    (home / "hosts").write_text(Path("/etc/hosts").read_text() + "127.0.0.1 local.example.test\n")
    mount("--bind", home / "hosts", "/etc/hosts")
    network = {"allowedDomains": ["local.example.test", "api.anthropic.com"]}
    sandbox = {"enabled": True, "enableWeakerNestedSandbox": True, "network": network}
    (home / SETTINGS[0]).write_text(json.dumps({"sandbox": sandbox}))
    curl = "curl -s -m 20 -o /dev/null -w '%{http_code} '"
    command = f"{curl} https://api.anthropic.com/ping; {curl} -k https://local.example.test/ping; echo $SANDBOX_RUNTIME"
    provider.policy = lambda received: (
        Turn("Finished.") if received.results else Turn(calls=[("Bash", {"command": command})])
    )

    def statuses(*prefix):
        user.types(*prefix, "claude", "--allowedTools", "Bash", "-p", "Go.")
        return provider.last.results[0].split()[:3]

    assert statuses("headroom", "run", "--") == ["200", "000", "1"]
    user.types("headroom", "install", "claude", "--yes")
    assert statuses() == ["200", "000", "1"]
    user.types("headroom", "stop")
    assert statuses() == ["200", "000", "1"]
