"""A whole pack in memory: built from its files, or read from a zip and verified."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import ValidationError

from hardware_profiles.documents import read_document, validated
from skill_executor.packs.archive import GET_ANOTHER, unzipped, zipped
from skill_executor.packs.keys import Signature, sign
from skill_executor.packs.manifest import Dependency, Manifest, dependencies_of
from skill_executor.packs.members import (
    MANIFEST_FILE,
    MAX_BYTES,
    MAX_TEXT_BYTES,
    PACK_FILE,
    SIGNATURE_FILE,
    TOO_LARGE,
    Files,
    check_files,
)
from skill_executor.packs.policies import Policies
from skill_executor.packs.records import decoded, encoded
from skill_executor.packs.schema import Pack
from twinloop_types.entities import Entity
from twinloop_types.errors import InputError


@dataclass(frozen=True)
class Bundle:
    pack: Pack
    files: Files
    manifest: Manifest
    signer: str | None
    """The id of the key whose signature it has."""
    archive: bytes

    @cached_property
    def dependencies(self) -> tuple[Dependency, ...]:
        """As they are here, which may not be as they were built."""
        return dependencies_of(self.pack)

    @cached_property
    def policies(self) -> Policies:
        return Policies.of(self.pack.name, self.pack, self.files)

    @cached_property
    def entities(self) -> dict[str, Entity]:
        return self.pack.entities(self.pack.name, self.files)

    @property
    def pack_hash(self) -> str:
        """Of what would run here."""
        return self.manifest.hash_with(self.dependencies)

    @property
    def changed_steps(self) -> list[str]:
        built = {(each.kind, each.name): each.edition for each in self.manifest.dependencies}
        return [
            f"the {each.kind} {each.name} is {each.edition} here, "
            f"and the pack was built with {built.get((each.kind, each.name), 'none')}"
            for each in self.dependencies
            if each not in self.manifest.dependencies
        ]


def build(place: str, files: Files, key: Ed25519PrivateKey | None = None) -> Bundle:
    """`files` have passed the checks in `members`. `place` names them in messages."""
    pack, files = _read_pack(place, files), dict(files)
    manifest, signature = Manifest.of(files, dependencies_of(pack)), None
    if key:
        # Over the pack hash, so that a site can add its evidence to a pack that is signed.
        signature = sign(key, "pack", manifest.pack_hash.encode())
        files[SIGNATURE_FILE] = encoded(signature.model_dump())
        manifest = Manifest.of(files, manifest.dependencies)
    archive = _archive(files, manifest)
    if len(archive) > MAX_BYTES:
        raise InputError(f"{place}: {TOO_LARGE}")
    return Bundle(pack, files, manifest, signature.key if signature else None, archive)


def verify(place: str, archive: bytes) -> Bundle:
    files = unzipped(place, archive)
    manifest = _read_manifest(place, files.pop(MANIFEST_FILE, None))
    actual = Manifest.of(files, manifest.dependencies)
    for name in sorted(actual.files.keys() | manifest.files.keys()):
        if name not in actual.files:
            raise InputError(f"{place}: {name!r:.100} is missing from it. {GET_ANOTHER}")
        if name not in manifest.files:
            raise InputError(f"{place}: {name} is not in its manifest. {GET_ANOTHER}")
        if actual.files[name] != manifest.files[name]:
            raise InputError(f"{place}: {name} was altered: its SHA-256 differs. {GET_ANOTHER}")
    if actual != manifest:
        raise InputError(f"{place}: {MANIFEST_FILE} was altered. {GET_ANOTHER}")
    check_files(place, files)
    signer = _signer(place, files, manifest)
    pack = _read_pack(place, files)
    if archive != _archive(files, manifest):
        raise InputError(f"{place}: altered or repacked since it was built. {GET_ANOTHER}")
    return Bundle(pack, files, manifest, signer, archive)


def with_evidence(bundle: Bundle, evidence: Files) -> Bundle:
    """Its maker's signature leaves evidence out, and names the steps that it was built with."""
    files = {**bundle.files, **evidence}
    archive = _archive(files, Manifest.of(files, bundle.manifest.dependencies))
    return verify(bundle.pack.name, archive)


def require_files(place: Path | str, pack: Pack, holds: Callable[[str], bool]) -> None:
    for name, policy in pack.policies.items():
        if policy.weights and not holds(policy.weights):
            raise InputError(f"{place}: no {policy.weights}, the weights of {name}. Add them.")
    for name in pack.meshes():
        if not holds(name):
            raise InputError(
                f"{place}: no {name}, which its scene names. Put it in the pack's folder."
            )
    for name in pack.surrogates():
        if not holds(name):
            raise InputError(f"{place}: no {name}. Make it with `twinloop surrogate train`.")


def _archive(files: Files, manifest: Manifest) -> bytes:
    return zipped({**files, MANIFEST_FILE: encoded(manifest.model_dump())})


def _read_pack(place: str, files: Files) -> Pack:
    if PACK_FILE not in files:
        raise InputError(f"{place}: it has no {PACK_FILE}. Is it a pack?")
    pack = read_document(Path(place, PACK_FILE), Pack, files[PACK_FILE])
    require_files(place, pack, files.__contains__)
    Policies.of(place, pack, files)
    return pack


def _read_manifest(place: str, content: bytes | None) -> Manifest:
    if content is None or len(content) > MAX_TEXT_BYTES:
        raise InputError(f"{place}: it has no pack's {MANIFEST_FILE}. Make it with `pack build`.")
    place = f"{place}/{MANIFEST_FILE}"
    return validated(decoded(place, content, Manifest.NEWEST_FORMAT), Manifest, lambda _: place)


def _signer(place: str, files: Files, manifest: Manifest) -> str | None:
    if SIGNATURE_FILE not in files:
        return None
    try:
        signature = Signature.model_validate_json(files[SIGNATURE_FILE])
    except ValidationError as error:
        raise InputError(f"{place}: {SIGNATURE_FILE} is malformed. {GET_ANOTHER}") from error
    if not signature.covers("pack", manifest.pack_hash.encode()):
        raise InputError(f"{place}: altered since it was signed. Do not use this pack.")
    return signature.key
