"""manifest.json: a hash of every file, the steps that a pack rests on, and the pack hash."""

from collections.abc import Sequence
from typing import ClassVar, Self

from pydantic import Field

from hardware_profiles.documents import Document, Section
from skill_executor.packs.members import EVIDENCE_FOLDER, SIGNATURE_FILE, Files
from skill_executor.packs.records import Hex32, encoded, sha256
from skill_executor.packs.schema import Pack
from skill_executor.steps import registry


class Dependency(Section):
    kind: registry.Kind
    name: str = Field(max_length=200)
    version: int
    provider: str = Field(max_length=200)
    sha256: Hex32 | None = None
    """Of its code and data, for a step from another package."""

    @property
    def edition(self) -> str:
        source = f" (source {self.sha256[:12]})" if self.sha256 else ""
        return f"version {self.version} from {self.provider}{source}"


class Manifest(Document):
    NEWEST_FORMAT: ClassVar[int] = 1

    files: dict[str, Hex32]
    """Every file but this one."""
    dependencies: tuple[Dependency, ...]
    pack_hash: Hex32

    @classmethod
    def of(cls, files: Files, dependencies: Sequence[Dependency]) -> Self:
        hashes = {name: sha256(content) for name, content in files.items()}
        return cls(
            format=cls.NEWEST_FORMAT,
            files=hashes,
            dependencies=tuple(dependencies),
            pack_hash=_pack_hash(hashes, dependencies),
        )

    def hash_with(self, dependencies: Sequence[Dependency]) -> str:
        """The pack hash of these files where the steps have other versions."""
        return _pack_hash(self.files, dependencies)


def dependencies_of(pack: Pack) -> tuple[Dependency, ...]:
    """As they are on this machine now."""
    found = {used: registry.find(*used) for used in sorted(next(pack.extreme_plans()).used)}
    return tuple(
        Dependency(
            kind=kind,
            name=name,
            version=each.operation.VERSION,
            provider=each.provider,
            sha256=sha256(encoded(each.code)) if each.packages else None,
        )
        for (kind, name), each in found.items()
    )


def _pack_hash(hashes: dict[str, str], dependencies: Sequence[Dependency]) -> str:
    """Evidence and signatures name this hash, so they cannot be part of it."""
    content = {
        name: digest
        for name, digest in hashes.items()
        if name != SIGNATURE_FILE and not name.startswith(EVIDENCE_FOLDER)
    }
    steps = [dependency.model_dump() for dependency in dependencies]
    return sha256(encoded({"files": content, "dependencies": steps}))
