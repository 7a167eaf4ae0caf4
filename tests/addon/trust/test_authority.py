"""Our own CA."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError
from mitmproxy.certs import CertStore

from headroom_mitm import hosts
from headroom_mitm.trust import authority


def certificate_in(folder):
    return x509.load_pem_x509_certificate((folder / authority.CERTIFICATE_FILE).read_bytes())


def accepts(trusted, folder, name="api.anthropic.com"):
    """Whether a client that trusts a certificate accepts what the CA in a folder signs now."""
    leaf = CertStore.from_store(folder, "mitmproxy", 2048).get_cert(name, [x509.DNSName(name)]).cert.to_cryptography()
    policy = PolicyBuilder().store(Store([trusted])).time(datetime.now(UTC))
    try:
        return bool(policy.build_server_verifier(x509.DNSName(name)).verify(leaf, []))
    except VerificationError:
        return False


@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("api.anthropic.com", True),
        ("eu.api.openai.com", True),
        ("mine.openai.azure.com", True),
        ("github.com", False),
        ("storage.googleapis.com", False),
    ],
)
def test_the_ca_can_vouch_for_the_decrypted_hosts_only(home, name, allowed):
    folder = authority.ensure(hosts.PROVIDERS)
    assert not (folder.stat().st_mode | (folder / authority.KEY_FILE).stat().st_mode) & 0o077
    assert accepts(certificate_in(folder), folder, name) == allowed
    assert any(host.matches(name) for host in hosts.PROVIDERS) == allowed


@pytest.mark.parametrize("name", [authority.KEY_FILE, authority.CERTIFICATE_FILE, "../key.pem"])
def test_a_damaged_file_is_replaced(home, name):
    folder = authority.ensure(hosts.PROVIDERS)
    (folder / name).write_text("")
    assert accepts(certificate_in(authority.ensure(hosts.PROVIDERS)), folder)


def test_a_client_that_is_running_accepts_a_ca_with_more_hosts_for_the_hosts_that_it_had(home):
    loaded = certificate_in(authority.ensure(hosts.PROVIDERS))
    wider = authority.ensure(hosts.decrypted(["gateway.example", "10.0.0.7:8000"]))
    assert accepts(loaded, wider)
    assert not accepts(loaded, wider, "gateway.example")
    assert accepts(certificate_in(wider), wider, "gateway.example")


def test_a_renewal_keeps_the_path_and_the_clients_that_are_running(home):
    folder = authority.ensure(hosts.PROVIDERS)
    loaded = certificate_in(folder)
    with time_machine.travel(timedelta(days=364)):
        assert certificate_in(authority.ensure(hosts.PROVIDERS)) == loaded
    with time_machine.travel(timedelta(days=729)):
        assert authority.ensure(hosts.PROVIDERS) == folder
        assert accepts(loaded, folder)
    with time_machine.travel(timedelta(days=731)):
        assert not accepts(loaded, folder)
        assert accepts(certificate_in(folder), folder)
