"""Files of trusted certificates: the roots that the user already has, with and without our CA."""

import os
import re
import ssl
import sys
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


class Bundles(NamedTuple):
    """The files that make a proxy and its clients trust the right certificates."""

    upstream: str
    """The user's roots, against which the proxy checks a provider."""
    variables: dict[str, str]
    """Each trust variable, with the file that it should name for a client."""


def write(ca_certificate: Path, environment: Mapping[str, str]) -> Bundles:
    """Write the bundles for a CA and a user's variables. Their paths stay the same when the CA is renewed."""
    sources = [environment.get(name) for name in (*TRUST, ROOTS_FOLDER)]
    folder = files.private_folder("bundles", fingerprint(str(ca_certificate), sources)[:12])
    known = roots(environment)
    ours = read(ca_certificate)
    variables = dict.fromkeys(TRUST, _write(folder / "roots-and-ca.pem", [*known, *ours]))
    variables[ADDS_TO_ROOTS] = _write(folder / "extra-and-ca.pem", [*read(environment.get(ADDS_TO_ROOTS)), *ours])
    return Bundles(_write(folder / "roots.pem", known), variables)


def roots(environment: Mapping[str, str]) -> list[str]:
    """Every certificate that the system, Mozilla's list or one of the user's variables trusts."""
    # OpenSSL opens a folder's certificates only when it needs them, so it lists none of those.
    folders = environment.get(ROOTS_FOLDER) or ssl.get_default_verify_paths().capath or ""
    in_folders = [path for folder in folders.split(os.pathsep) if folder for path in Path(folder).glob("*.[0-9]")]
    found = certificates_in("".join(map(ssl.DER_cert_to_PEM_cert, _system_roots())))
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


def _system_roots() -> list[bytes]:
    if sys.platform in OWN_STORE_PLATFORMS:
        import wassima

        return wassima.root_der_certificates()
    # Here OpenSSL's list is the system's. wassima would add every certificate under /etc/ssl, trusted or not.
    return ssl.create_default_context().get_ca_certs(binary_form=True)


def _write(path: Path, certificates: Iterable[str]) -> str:
    lines = []
    for body in dict.fromkeys(certificates):
        lines += ["-----BEGIN CERTIFICATE-----", *re.findall(".{1,64}", body), "-----END CERTIFICATE-----"]
    files.write(path, "\n".join([*lines, ""]).encode(), mode=0o644)
    return str(path)
