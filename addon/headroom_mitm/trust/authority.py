"""Our own CA. Its certificate can vouch for the decrypted hosts only, so its key is worth little to a thief.

There is one key and one name, and a certificate for each list of hosts. What the key signs is therefore accepted by a
client that loaded an earlier certificate, so neither a renewal nor a new host breaks a client that is running.
"""

import ipaddress
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from filelock import FileLock

from headroom_core.hashing import fingerprint
from headroom_mitm import files
from headroom_mitm.hosts import PROVIDERS, Host

LIFETIME = timedelta(days=730)
RENEW_BEFORE = timedelta(days=365)
"""A client reads the certificate when it starts, and can then run for at least this long."""
# The names that mitmproxy looks for in its `confdir`.
KEY_FILE = "mitmproxy-ca.pem"
CERTIFICATE_FILE = "mitmproxy-ca-cert.pem"


def ensure(hosts: Sequence[Host]) -> Path:
    """The folder of the CA for these hosts. Its certificate is issued anew if it is missing, damaged or ageing."""
    own_hosts = sorted({host.name for host in hosts} - {host.name for host in PROVIDERS})
    folder = files.private_folder("ca", fingerprint(own_hosts)[:12] if own_hosts else "providers")
    constraints = _constraints(hosts)
    try:
        with FileLock(folder.parent / "lock"):
            key = _key(folder.parent / "key.pem")
            if not _is_current(folder, key, constraints):
                certificate = _issue(key, constraints)
                files.write(folder / KEY_FILE, _pem(key) + certificate)
                files.write(folder / CERTIFICATE_FILE, certificate, mode=0o644)
    except OSError:  # On a disk that is full or read-only, the certificate that there is has a year to go.
        if not (folder / CERTIFICATE_FILE).exists():
            raise
    return folder


def _key(path: Path) -> ec.EllipticCurvePrivateKey:
    with suppress(FileNotFoundError, ValueError):
        stored = serialization.load_pem_private_key(path.read_bytes(), None)
        if isinstance(stored, ec.EllipticCurvePrivateKey):
            return stored
    key = ec.generate_private_key(ec.SECP256R1())
    files.write(path, _pem(key))
    return key


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _is_current(folder: Path, key: ec.EllipticCurvePrivateKey, constraints: x509.NameConstraints) -> bool:
    try:
        pem = (folder / CERTIFICATE_FILE).read_bytes()
        certificate = x509.load_pem_x509_certificate(pem)
        is_whole = (folder / KEY_FILE).read_bytes() == _pem(key) + pem
    except (FileNotFoundError, ValueError):
        return False
    return (
        is_whole
        and certificate.extensions.get_extension_for_class(x509.NameConstraints).value == constraints
        and certificate.not_valid_before_utc < datetime.now(UTC) < certificate.not_valid_after_utc - RENEW_BEFORE
    )


def _issue(key: ec.EllipticCurvePrivateKey, constraints: x509.NameConstraints) -> bytes:
    now = datetime.now(UTC)
    key_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"Headroom local CA {key_id.digest.hex()[:8]}")])
    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    return (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=2))
        .not_valid_after(now + LIFETIME)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
        .add_extension(x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(key_id, critical=False)
        .add_extension(constraints, critical=True)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )


def _constraints(hosts: Sequence[Host]) -> x509.NameConstraints:
    # OpenSSL takes an IPv4 address in a certificate's common name for a domain.
    domains = sorted({host.name.removeprefix("*.") for host in hosts if ":" not in host.name})
    addresses = sorted({host.name for host in hosts if host.address})
    permitted: list[x509.GeneralName] = [x509.DNSName(domain) for domain in domains]
    if addresses:
        permitted += [x509.IPAddress(ipaddress.ip_network(address)) for address in addresses]
        return x509.NameConstraints(permitted, None)
    # A kind of name that no constraint mentions would be unconstrained.
    every_address = [x509.IPAddress(ipaddress.ip_network(network)) for network in ("0.0.0.0/0", "::/0")]
    return x509.NameConstraints(permitted, every_address)
