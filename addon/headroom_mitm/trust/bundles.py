"""Files of trusted certificates: the roots that the user already has, with and without our CA."""

import os
import re
import ssl
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import certifi

from headroom_core.digest import digest
from headroom_mitm.trust.authority import CERTIFICATE_FILE, private_folder
from headroom_mitm.trust.variables import ADDS_TO_ROOTS, TRUST

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([\w+/=\s]+)-----END CERTIFICATE-----")


def certificates_in(pem: str) -> list[str]:
    return ["".join(body.split()) for body in _CERTIFICATE.findall(pem)]


def read(path: str | Path | None) -> list[str]:
    """None from a file that cannot be read, as it gave the client none either."""
    with suppress(OSError):
        return certificates_in(Path(path).read_text("latin-1")) if path else []
    return []


def roots(inherited: Mapping[str, str]) -> list[str]:
    system = map(ssl.DER_cert_to_PEM_cert, ssl.create_default_context().get_ca_certs(binary_form=True))
    # OpenSSL opens a folder's certificates only when it needs them, so it lists none of those.
    folders = inherited.get("SSL_CERT_DIR") or ssl.get_default_verify_paths().capath or ""
    hashed = [path for folder in filter(None, folders.split(os.pathsep)) for path in Path(folder).glob("*.[0-9]")]
    files = (certifi.where(), *map(inherited.get, TRUST), *sorted(hashed))
    return [*certificates_in("".join(system)), *(certificate for path in files for certificate in read(path))]


def trust(authorities: Sequence[Path], known: Sequence[str], inherited: Mapping[str, str]) -> dict[str, str]:
    """Each trust variable with the bundle that it should name."""
    ours = [certificate for folder in authorities for certificate in read(folder / CERTIFICATE_FILE)]
    extra = write([*read(inherited.get(ADDS_TO_ROOTS)), *ours])
    return dict.fromkeys(TRUST, write([*known, *ours])) | {ADDS_TO_ROOTS: extra}


def write(certificates: Iterable[str]) -> str:
    """The file is named after its content, so one that another run is using never changes."""
    bodies = list(dict.fromkeys(certificates))
    path = private_folder("bundles") / f"{digest(' '.join(bodies).encode())}.pem"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
            for body in bodies:
                print("-----BEGIN CERTIFICATE-----", *re.findall(".{1,64}", body), sep="\n", file=draft)
                print("-----END CERTIFICATE-----", file=draft)
        Path(draft.name).replace(path)
    return str(path)
