"""TLS for the console, with the site's certificate or with one that it makes for itself."""

import ipaddress
import socket
import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from twinloop_io.files import home, read_start, writable_folder
from twinloop_types.errors import InputError

_MOST_BYTES = 1 << 20
_VALID = timedelta(days=3650)


def tls_context(certificate: Path, key: Path | None) -> tuple[ssl.SSLContext, str]:
    """With the certificate's SHA-256, as a browser shows it. Its file may also hold the key."""
    keyed, context = key or certificate, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)

    def refuse_passphrase() -> str:
        raise InputError(f"{keyed}: the key has a passphrase. Give a copy that has none.")

    try:
        own = x509.load_pem_x509_certificate(read_start(certificate, _MOST_BYTES))
    except ValueError as error:
        raise InputError(f"{certificate}: it has no certificate in PEM. Give one.") from error
    read_start(keyed, 0)
    try:
        context.load_cert_chain(certificate, keyed, refuse_passphrase)
    except ssl.SSLError as error:
        raise InputError(
            f"{keyed}: it has no private key in PEM that belongs to the certificate. Give that "
            "key with --tls-key."
        ) from error
    return context, own.fingerprint(hashes.SHA256()).hex()


def own_certificate(host: str) -> Path:
    """Self-signed, with its key. It is kept, so that a browser need accept it only once."""
    path = writable_folder(home() / "console") / "tls.pem"
    if path.exists():
        return path
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "twinloop console")])
    names = dict.fromkeys((host, socket.gethostname(), "localhost", "127.0.0.1"))
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + _VALID)
        .add_extension(x509.SubjectAlternativeName(map(_general_name, names)), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    # A temporary file is its owner's alone from the start.
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(certificate.public_bytes(pem) + secret)
    Path(draft.name).replace(path)
    return path


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name.encode("idna").decode())
