"""Keys, pinned certificates, and the TLS contexts that accept those certificates alone."""

import datetime
import hashlib
import ssl
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from hushfit.actors import owner_only
from hushfit.actors.errors import BadInput

LARGEST_FILE = 1 << 16

# Trust comes from the pin and ends when a study drops it, so no clock should be able to break it.
ALWAYS = datetime.datetime(2000, 1, 1), datetime.datetime(9999, 12, 31, 23, 59, 59)


def new_identity(name: str) -> tuple[bytes, bytes]:
    """A private key and its self-signed certificate, both as PEM."""
    key, serial = Ed25519PrivateKey.generate(), x509.random_serial_number()
    subject = x509.Name(
        [
            x509.NameAttribute(
                x509.NameOID.COMMON_NAME, name.encode()[:64].decode(errors="ignore")
            ),
            # OpenSSL finds a trusted certificate by its subject, so no two may share one.
            x509.NameAttribute(x509.NameOID.SERIAL_NUMBER, f"{serial:x}"),
        ]
    )
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), serial, *ALWAYS)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, None)
    )
    pem, unlocked = serialization.Encoding.PEM, serialization.NoEncryption()
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, unlocked)
    return secret, certificate.public_bytes(pem)


@dataclass(frozen=True)
class Certificate:
    path: Path
    der: bytes

    @classmethod
    def load(cls, path: Path) -> "Certificate":
        text = _read(path, "certificate")
        try:
            certificate = x509.load_pem_x509_certificate(text)
        except (ValueError, x509.InvalidVersion):
            raise BadInput(f"{str(path)!r} is not a certificate from `hushfit keygen`") from None
        return cls(path, certificate.public_bytes(serialization.Encoding.DER))

    @property
    def fingerprint(self) -> str:
        """SHA-256, in groups that can be read aloud."""
        return hashlib.sha256(self.der).digest().hex(" ", 4)


@dataclass(frozen=True)
class Identity:
    """A party's certificate, with a private key that is known to match it."""

    certificate: Certificate
    key: Path

    def __post_init__(self) -> None:
        text = _read(self.key, "private key")
        try:
            public = serialization.load_pem_private_key(text, None).public_key()
        except (ValueError, TypeError, UnsupportedAlgorithm):
            raise BadInput(f"{self.key} is not a private key from `hushfit keygen`") from None
        if owner_only.is_exposed(self.key):
            remedy = owner_only.remedy(self.key)
            raise BadInput(f"other users can open the private key. Run: {remedy}")
        if public != x509.load_der_x509_certificate(self.certificate.der).public_key():
            raise BadInput(
                f"{self.key} is not the key of {str(self.certificate.path)!r}, "
                "the certificate that the study pins for this party"
            )

    def context(self, pinned: Iterable[Certificate], *, server: bool) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.check_hostname = False  # the pin names the peer, wherever it is
        context.verify_mode = ssl.CERT_REQUIRED
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if server:
            context.num_tickets = 0  # no resumption: every connection shows its certificate
        try:
            context.load_verify_locations(cadata=b"".join(each.der for each in pinned))
            context.load_cert_chain(self.certificate.path, self.key)
        except ssl.SSLError as error:
            raise BadInput(f"TLS cannot use this key or a certificate: {error.reason}") from None
        return context


def _read(path: Path, what: str) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise BadInput(f"the {what} {str(path)!r} is not a file")
        with path.open("rb") as file:
            return file.read(LARGEST_FILE)
    except OSError as error:
        raise BadInput(f"cannot read the {what} {str(path)!r}: {error.strerror}") from None
