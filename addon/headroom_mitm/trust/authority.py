"""Our own CA. It can vouch for the decrypted hosts only, so its key is worth little to a thief.

A CA is never changed. Other hosts, or the approach of its expiry, bring a new one beside it, so that proxies which
are already running keep working.
"""

import ipaddress
import shutil
import tempfile
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from headroom_core.digest import fingerprint
from headroom_core.store.base import DAY
from headroom_core.store.paths import state_folder
from headroom_mitm.hosts import Host

LIFETIME_S = 365 * DAY
RENEW_BEFORE_S = 30 * DAY
# The names that mitmproxy looks for in its `confdir`.
KEY_FILE, CERTIFICATE_FILE = "mitmproxy-ca.pem", "mitmproxy-ca-cert.pem"


def authorities(hosts: Sequence[Host]) -> list[Path]:
    """The folders of the valid CAs for these hosts. The last one is to sign with, and is made if need be."""
    home, scope, now = private_folder("ca"), fingerprint(sorted({host.name for host in hosts}))[:12], time.time()
    valid = []
    for folder in sorted(home.glob("[0-9]*-*")):
        if _expiry(folder) < now:
            shutil.rmtree(folder, ignore_errors=True)
        elif folder.name.split("-")[1] == scope and _is_whole(folder):
            valid.append(folder)
    if not valid or _expiry(valid[-1]) < now + RENEW_BEFORE_S:
        draft = Path(tempfile.mkdtemp(dir=home, prefix="draft"))
        _create(draft, hosts, now)
        valid.append(draft.rename(home / f"{int(now + LIFETIME_S)}-{scope}-{draft.name.removeprefix('draft')}"))
    return valid


def private_folder(name: str) -> Path:
    state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    (state_folder() / name).mkdir(mode=0o700, exist_ok=True)
    return state_folder() / name


def _is_whole(folder: Path) -> bool:
    try:
        pair = (folder / KEY_FILE).read_bytes()
        serialization.load_pem_private_key(pair, None)
        return x509.load_pem_x509_certificate(pair) == x509.load_pem_x509_certificate(
            (folder / CERTIFICATE_FILE).read_bytes()
        )
    except (FileNotFoundError, ValueError):
        return False


def _expiry(folder: Path) -> int:
    return int(folder.name.split("-")[0])


def _create(folder: Path, hosts: Sequence[Host], now: float) -> None:
    key, start = ec.generate_private_key(ec.SECP256R1()), datetime.fromtimestamp(now, UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"Headroom local CA {folder.name[-8:]}")])
    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(start - timedelta(days=2))
        .not_valid_after(start + timedelta(seconds=LIFETIME_S))
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
        .add_extension(x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(_constraints(hosts), critical=True)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / KEY_FILE).touch(mode=0o600)
    (folder / KEY_FILE).write_bytes(secret + certificate)
    (folder / CERTIFICATE_FILE).write_bytes(certificate)


def _constraints(hosts: Sequence[Host]) -> x509.NameConstraints:
    names = [x509.DNSName(host.name.removeprefix("*.")) for host in hosts if not host.address]
    addresses = [x509.IPAddress(ipaddress.ip_network(host.address)) for host in hosts if host.address]
    # A kind of name that no constraint mentions would be unconstrained.
    every_address = [x509.IPAddress(ipaddress.ip_network(network)) for network in ("0.0.0.0/0", "::/0")]
    return x509.NameConstraints([*names, *addresses], None if addresses else every_address)
