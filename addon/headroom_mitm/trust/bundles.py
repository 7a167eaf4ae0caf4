"""Files of trusted certificates: the roots that the user already has, with and without our CA."""

import os
import re
import ssl
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import certifi

from headroom_core.hashing import fingerprint
from headroom_mitm import files
from headroom_mitm.trust.variables import ADDS_TO_ROOTS, ROOTS_FOLDER, TRUST

OWN_STORE_PLATFORMS = ("darwin", "win32")
"""The systems that keep their roots in a store of their own, and not in OpenSSL's files."""
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([\w+/=\s]+)-----END CERTIFICATE-----")
FRESH_S = 3600
"""After so long the system's roots are read again."""
_written: dict[Path, object] = {}
"""What each folder's bundles were last made from."""


class Bundles(NamedTuple):
    """The files that make a proxy and its clients trust the right certificates."""

    upstream: str
    """The user's roots, against which the proxy checks a provider."""
    variables: dict[str, str]
    """Each trust variable, with the file that it should name for a client."""


def write(ca_certificate: Path, environment: Mapping[str, str], label: str = "") -> Bundles:
    """Write the bundles for a CA and a user's variables, unless they are there.

    Their paths stay the same when the CA is renewed and, with a `label`, also when it is given other hosts.
    """
    named = {name: environment[name] for name in (*TRUST, ROOTS_FOLDER) if environment.get(name)}
    sources = [named.get(name) for name in (*TRUST, ROOTS_FOLDER)]
    folder = files.private_folder("bundles", fingerprint(label or str(ca_certificate), sources)[:12])
    upstream, both, extra = (folder / name for name in ("roots.pem", "roots-and-ca.pem", "extra-and-ca.pem"))
    involved = [ca_certificate, *map(Path, named.values()), upstream, both, extra]
    period = time.time() // FRESH_S
    if _written.get(folder) != (period, files.last_changes(involved)):
        known = roots(named)
        ours = read(ca_certificate)
        _write(both, [*known, *ours])
        _write(extra, [*read(named.get(ADDS_TO_ROOTS)), *ours])
        _write(upstream, known)
        _written[folder] = (period, files.last_changes(involved))
    return Bundles(str(upstream), dict.fromkeys(TRUST, str(both)) | {ADDS_TO_ROOTS: str(extra)})


def roots(environment: Mapping[str, str]) -> list[str]:
    """Every certificate that the system, Mozilla's list or one of the user's variables trusts."""
    # OpenSSL opens a folder's certificates only when it needs them, so it lists none of those.
    folders = environment.get(ROOTS_FOLDER) or ssl.get_default_verify_paths().openssl_capath
    in_folders = [path for folder in folders.split(os.pathsep) if folder for path in Path(folder).glob("*.[0-9]")]
    found = _system_roots()
    for path in (certifi.where(), *map(environment.get, TRUST), *sorted(in_folders)):
        found += read(path)
    return found


def read(path: str | Path | None) -> list[str]:
    """The certificates in a file. One that cannot be read has none, as it gave the client none either."""
    if not path:
        return []
    try:
        return certificates_in(Path(path).read_text("latin-1"))
    except OSError:
        return []


def certificates_in(pem: str) -> list[str]:
    """The Base64 body of each certificate in a text."""
    return ["".join(body.split()) for body in _CERTIFICATE.findall(pem)]


def as_pem(certificates: Iterable[str]) -> str:
    """The text that has each of these once."""
    lines = []
    for body in dict.fromkeys(certificates):
        lines += ["-----BEGIN CERTIFICATE-----", *re.findall(".{1,64}", body), "-----END CERTIFICATE-----"]
    return "\n".join([*lines, ""])


def _system_roots() -> list[str]:
    if sys.platform in OWN_STORE_PLATFORMS:
        import wassima

        return certificates_in("".join(map(ssl.DER_cert_to_PEM_cert, wassima.root_der_certificates())))
    # Here OpenSSL's list is the system's. wassima would add every certificate under /etc/ssl, trusted or not.
    # It is read by its path, because this process's own SSL_CERT_FILE may be another client's or ours.
    return read(ssl.get_default_verify_paths().openssl_cafile)


def _write(path: Path, certificates: Iterable[str]) -> None:
    """On a full disk, a bundle that is out of date is better than none."""
    content = as_pem(certificates).encode()
    try:
        if not files.holds(path, content):
            files.write(path, content, mode=0o644)
    except OSError:
        if not path.exists():
            raise
