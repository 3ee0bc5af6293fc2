"""A pack and a profile as bytes: they travel with a job, and no later edit reaches them."""

import os
import platform
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, Self, TypeVar

from hardware_profiles.entities import mesh_files, with_meshes
from hardware_profiles.model_files import model_digest, read_bytes, read_xml
from hardware_profiles.schema import Profile
from hardware_profiles.shapes.loading import MESH_SUFFIXES
from sim_bridge.plant.errors import PlantSpec
from skill_executor.packs.library import library, load_pack, resolve
from skill_executor.packs.manifest import Dependency, dependencies_of
from skill_executor.packs.members import PACK_FILE
from twinloop_io.files import writable_folder, write_atomically
from twinloop_types.errors import InputError
from twinloop_workers.pool import Pool
from twinloop_workers.scratch import no_scratch, scratch_folder

_T = TypeVar("_T")
_FOLDER_KEYS = ("meshdir", "texturedir", "assetdir")
_ABSOLUTE = re.compile(rb"""\b((?:file\w*|meshdir|texturedir|assetdir)\s*=\s*["'])(?=/)""")


@dataclass(frozen=True)
class PortablePack:
    path: Path
    files: Mapping[Path, bytes]
    """A zip whole; of a folder, what the skill needs."""
    steps: tuple[Dependency, ...]

    @classmethod
    def of(cls, skill: str) -> Self:
        pack, found = load_pack(skill), resolve(skill)
        path = library().get(found, Path(found))
        names = [PACK_FILE, *pack.weights()]
        names += [*pack.surrogates(), *pack.meshes()]
        paths = [path / name for name in names] if path.is_dir() else [path]
        return cls(path, {each: read_bytes(each) for each in paths}, dependencies_of(pack))

    @contextmanager
    def opened(self) -> Iterator[str]:
        """The skill, as a path on this machine."""
        with _mirror(self.files) as root:
            skill = str(_within(root, self.path))
            for step in dependencies_of(load_pack(skill)):
                if step not in self.steps:
                    raise InputError(
                        f"On {platform.node()}, the {step.kind} {step.name} is {step.edition}, "
                        "which is not what the trials began with. Install the same everywhere."
                    )
            yield skill


@dataclass(frozen=True)
class PortableProfile:
    profile: Profile
    """It holds its calibrations itself."""
    files: Mapping[Path, bytes]
    """The model, all that it names, and the cell's meshes."""
    digest: str

    @classmethod
    def of(cls, profile: Profile) -> Self:
        model = profile.model.absolute()
        digest = model_digest(model)
        paths = {*_named_by(model), *mesh_files(profile.cell).values()}
        files = {path: read_bytes(path) for path in paths}
        return cls(profile.model_copy(update={"model": model}), files, digest)

    @contextmanager
    def opened(self) -> Iterator[Profile]:
        """The profile, with its model on this machine."""
        with _mirror(self.files) as root:
            model = _within(root, self.profile.model)
            if model_digest(model) != self.digest:
                raise InputError(f"{model}: it changed while it was being copied. Run this again.")
            cell = self.profile.cell
            meshes = {key: _within(root, path) for key, path in mesh_files(cell).items()}
            yield self.profile.model_copy(
                update={"model": model, "cell": with_meshes(cell, meshes)}
            )


@dataclass(frozen=True)
class PortablePlant:
    plant: PlantSpec
    built_from: PortableProfile | None

    @classmethod
    def of(cls, plant: PlantSpec) -> Self:
        return cls(plant, PortableProfile.of(plant.profile) if plant.profile else None)

    @contextmanager
    def opened(self) -> Iterator[PlantSpec]:
        """The plant, with its model on this machine."""
        with self.built_from.opened() if self.built_from else nullcontext() as profile:
            yield replace(self.plant, profile=profile)


def map_with_profile(
    pool: Pool, work: Callable[..., _T], profile: Profile, jobs: Iterable[tuple[Any, ...]]
) -> Iterator[_T]:
    """`work(profile, *job)` for each job, wherever the pool runs it."""
    return pool.map(partial(_with_profile, work, PortableProfile.of(profile)), jobs)


def _with_profile(work: Callable[..., _T], portable: PortableProfile, job: tuple[Any, ...]) -> _T:
    with portable.opened() as profile:
        return work(profile, *job)


def files_in(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in sorted(folder.glob("*"))}


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """A bag's index goes last, since it is what says that the bag is whole."""
    writable_folder(folder)
    for name in sorted(files, key=lambda name: name == "metadata.yaml"):
        write_atomically(folder / Path(name).name, files[name])


@contextmanager
def _mirror(files: Mapping[Path, bytes]) -> Iterator[Path]:
    """Each file at its own path under a new root. A refusal names the user's file."""
    with scratch_folder() as root:
        try:
            for path, content in files.items():
                (copy := _within(root, path)).parent.mkdir(parents=True, exist_ok=True)
                is_mesh = path.suffix.lower() in MESH_SUFFIXES
                copy.write_bytes(content if is_mesh else _rerooted(content, root))
        except OSError as error:
            raise no_scratch(error) from error
        try:
            yield root
        except InputError as error:
            error.args = (str(error).replace(str(root), ""),)
            raise


def _rerooted(content: bytes, root: Path) -> bytes:
    if not content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return content
    return _ABSOLUTE.sub(lambda found: found[1] + os.fsencode(root), content)


def _within(root: Path, path: Path) -> Path:
    return root / os.path.normpath(path).lstrip("/")


def _named_by(model: Path) -> set[Path]:
    """With every file that a name could mean, so that MuJoCo chooses there as it does here."""
    sources, folders, assets = [model], {""}, set[tuple[Path, str]]()
    homes = {model.parent}
    for source in sources:
        for element in read_xml(source).iter():
            folders |= {element.get(key, "") for key in _FOLDER_KEYS}
            names = [text for key, text in element.items() if key.startswith("file")]
            if element.tag not in ("include", "model"):
                assets |= {(source.parent, name) for name in names}
                continue
            for home, name in product({*homes, source.parent}, names):
                path = Path(os.path.normpath(home / name))
                if os.path.isfile(path) and path not in sources:
                    sources.append(path)
                    homes |= {path.parent} if element.tag == "model" else set()
    meant = {
        home / folder / spelling
        for beside, name in assets
        for home, folder, spelling in product({*homes, beside}, folders, (name, Path(name).name))
    }
    return {*sources, *filter(os.path.isfile, meant)}
