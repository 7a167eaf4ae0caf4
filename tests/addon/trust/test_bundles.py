"""The roots against which providers are checked, and the bundles for clients."""

import ssl

import pytest
import trustme

from headroom_mitm import hosts
from headroom_mitm.trust import authority, bundles


@pytest.fixture
def company():
    return trustme.CA().cert_pem.bytes().decode()


@pytest.mark.parametrize(("platform", "counts"), [("darwin", True), ("win32", True), ("linux", False)])
def test_the_systems_own_store_counts_where_openssl_does_not_read_it(monkeypatch, company, platform, counts):
    monkeypatch.setattr("wassima.root_der_certificates", lambda: [ssl.PEM_cert_to_DER_cert(company)])
    monkeypatch.setattr("sys.platform", platform)
    assert (bundles.certificates_in(company)[0] in bundles.roots({})) == counts


def test_clients_keep_their_roots_and_providers_are_never_checked_against_our_ca(home, company):
    (home / "company.pem").write_text(company, newline="\r\n")
    certificate = authority.ensure(hosts.PROVIDERS) / authority.CERTIFICATE_FILE
    written = bundles.write(certificate, {"NODE_EXTRA_CA_CERTS": str(home / "company.pem")})
    (ours,) = bundles.read(certificate)
    (theirs,) = bundles.certificates_in(company)
    assert bundles.read(written.variables["NODE_EXTRA_CA_CERTS"]) == [theirs, ours]
    assert bundles.read(written.variables["SSL_CERT_FILE"]) == [*bundles.read(written.upstream), ours]
    assert theirs in bundles.read(written.upstream) and ours not in bundles.read(written.upstream)
