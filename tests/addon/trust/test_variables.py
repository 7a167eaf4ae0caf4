"""The variables that we set, and how they are undone."""

import subprocess

from headroom_mitm.trust import variables
from tests.support.processes import bare_environment


def test_powershell_quoting():
    assert variables.assignment("powershell", "A", "it's ’$x") == "$env:A = 'it''s ’’$x'"


def test_the_users_own_values_are_found_again_except_where_they_have_changed_them_since():
    own = {"HTTPS_PROXY": "http://company:3128", "SSL_CERT_FILE": "/company.pem", "EDITOR": "vi"}
    ours = {"HTTPS_PROXY": "http://127.0.0.1:1", "SSL_CERT_FILE": "/ours.pem", "NODE_USE_ENV_PROXY": "1"}
    inside = own | variables.undoable(ours, own)
    assert variables.users_own(inside) == own
    assert variables.users_own(inside | {"SSL_CERT_FILE": "/new.pem"}) == own | {"SSL_CERT_FILE": "/new.pem"}


def test_a_background_proxy_is_never_taken_for_the_users_own():
    inherited = {"HTTPS_PROXY": "http://headroom-installed:secret@127.0.0.1:20001", variables.REPLACED: "[1"}
    assert variables.users_own(inherited) == {}


def test_node_is_spared_our_warning_and_no_other(home, need, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(home / 'a "b" \\ c'))
    script = "process.emitWarning('ours', {code: 'UNDICI-EHPA'}); process.emitWarning('theirs')"
    environment = bare_environment(home) | variables.for_node({"NODE_OPTIONS": "--title=kept"})
    command = [need("node"), "-e", f"{script}; console.log(process.title)"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "Warning: theirs" in done.stderr and "UNDICI" not in done.stderr and done.stdout == "kept\n"
