"""Ed25519 keys, signatures, and the keys that this site trusts. A key's id is its public half."""

import os
import tempfile
from pathlib import Path
from typing import Annotated, Literal

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field

from hardware_profiles.documents import Section, read_text
from skill_executor.packs.records import Hex32
from twinloop_io.files import home, remove_file, writable_folder, write_atomically
from twinloop_types.errors import InputError

Subject = Literal["pack", "certificate", "attestation"]
"""It is part of what is signed, so that a signature on one cannot pass for one on another."""

_LEAST_ID_DIGITS = 8
_PEM_START = "-----BEGIN "


class Signature(Section):
    key: Hex32
    ed25519: Annotated[str, Field(pattern=r"^[0-9a-f]{128}$")]

    def covers(self, subject: Subject, message: bytes) -> bool:
        try:
            key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.key))
            key.verify(bytes.fromhex(self.ed25519), _signed_bytes(subject, message))
        except (InvalidSignature, ValueError):
            return False
        return True


def sign(key: Ed25519PrivateKey, subject: Subject, message: bytes) -> Signature:
    signature = key.sign(_signed_bytes(subject, message))
    return Signature(key=_key_id(key.public_key()), ed25519=signature.hex())


def generate_key(private: Path, public: Path) -> str:
    """Returns its id. Only its owner can read the private file, and none is overwritten."""
    for path in (private, public):
        if os.path.lexists(path):
            raise InputError(f"{path}: it exists, and a key is never overwritten. Choose another.")
    key = Ed25519PrivateKey.generate()
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    # The draft is in a folder that only its owner can enter, until its own mode is set.
    with tempfile.TemporaryDirectory(prefix=".", dir=writable_folder(private.parent)) as folder:
        write_atomically(draft := Path(folder, private.name), pem)
        draft.chmod(0o600)
        write_atomically(public, _public_pem(key.public_key()))
        draft.replace(private)
    return _key_id(key.public_key())


def read_private_key(path: Path) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(read_text(path).encode(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(
            f"{path}: not an unencrypted Ed25519 private key. Make one with `twinloop pack keygen`."
        )
    return key


def trusted_keys() -> list[str]:
    return sorted(path.stem for path in _trust_folder().glob("*.pub"))


def trust(path: Path) -> str:
    """Trusts every key in the file, or none. Returns the id of the first."""
    try:
        blocks = [_PEM_START + each for each in read_text(path).split(_PEM_START)[1:]]
        found = [serialization.load_pem_public_key(each.encode()) for each in blocks]
    except (ValueError, UnsupportedAlgorithm):
        found = []
    keys = [key for key in found if isinstance(key, Ed25519PublicKey)]
    if not keys or len(keys) < len(found):
        raise InputError(f"{path}: not an Ed25519 public key. Give the .pub file of `pack keygen`.")
    for key in keys:
        write_atomically(writable_folder(_trust_folder()) / f"{_key_id(key)}.pub", _public_pem(key))
    return _key_id(keys[0])


def untrust(start_of_id: str) -> str:
    """Returns the whole id."""
    fitting = [key for key in trusted_keys() if key.startswith(start_of_id.strip().lower())]
    if len(fitting) != 1 or len(start_of_id.strip()) < _LEAST_ID_DIGITS:
        raise InputError(
            f"{start_of_id!r:.80} is not one trusted key. Give at least {_LEAST_ID_DIGITS} "
            f"digits of one of: {', '.join(trusted_keys()) or 'none'}."
        )
    remove_file(_trust_folder() / f"{fitting[0]}.pub")
    return fitting[0]


def _trust_folder() -> Path:
    return home() / "trusted_keys"


def _signed_bytes(subject: Subject, message: bytes) -> bytes:
    return f"twinloop {subject}\n".encode() + message


def _key_id(key: Ed25519PublicKey) -> str:
    return key.public_bytes_raw().hex()


def _public_pem(key: Ed25519PublicKey) -> bytes:
    return key.public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
