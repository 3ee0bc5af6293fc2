"""Finds a profile by shipped name or by path, with those that it extends."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from hardware_profiles.calibration.files import read_calibration
from hardware_profiles.calibration.kinds import KINDS
from hardware_profiles.documents import Source, check_format, read_source, validated
from hardware_profiles.entities import mesh_files, with_meshes
from hardware_profiles.merging import extended, place_of, refuse_blanks
from hardware_profiles.schema import Profile
from twinloop_types.errors import InputError

SHIPPED_PROFILES = Path(__file__).parent / "shipped"
SHIPPED_MODELS = Path(__file__).parent / "models"
MAX_FILES = 8


def shipped_profiles() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED_PROFILES.glob("*.yaml"))}


def profile_reference(profile: str) -> str:
    """The profile as a process in another folder will find it."""
    return str(Path(profile).absolute()) if os.path.isfile(profile) else profile


def load_profile(name_or_path: str | Path) -> Profile:
    """A shipped profile by its name, or a YAML file. Raises `InputError` for a bad one."""
    sources = lineage_of(str(name_or_path))
    content = sources[-1].content
    for source in reversed(sources[:-1]):
        refuse_blanks(source.path, source.root)
        content = extended(content, {"name": source.path.stem[:80]} | source.content)
    content = {key: value for key, value in content.items() if key != "extends"}
    if isinstance(content.get("calibration"), dict):
        content["calibration"] = {
            kind: _calibration(kind, given, sources)
            for kind, given in content["calibration"].items()
        }
    profile = validated(content, Profile, partial(place_of, sources, content))
    holder = next(source for source in sources if "model" in source.content)
    meshes = {key: _mesh_path(key, path, sources) for key, path in mesh_files(profile.cell).items()}
    return profile.model_copy(
        update={
            "model": _model_path(profile.model, holder),
            "cell": with_meshes(profile.cell, meshes),
        }
    )


def as_run(name: str, mode: str) -> Profile:
    """A profile as a cell with this `mode` parameter runs it."""
    profile = load_profile(name)
    if mode == "profile":
        return profile
    return profile.model_copy(update={"control": profile.control.model_copy(update={"mode": mode})})


def lineage_of(name_or_path: str) -> list[Source]:
    sources = [read_source(_profile_path(name_or_path, Path()))]
    while True:
        child = sources[-1]
        check_format(child, Profile)
        parent: Any = child.content.get("extends")
        if parent is None:
            return sources
        place = f"{child.place(('extends',))}: extends"
        if not isinstance(parent, str):
            raise InputError(f"{place} is {parent!r:.60}. Give one shipped name or one path.")
        if len(sources) == MAX_FILES:
            raise InputError(f"{place}: a chain of more than {MAX_FILES} files. Merge some.")
        try:
            source = read_source(_profile_path(parent, child.path.parent))
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
        if any(source.path.samefile(other.path) for other in sources):
            raise InputError(f"{place}: {parent} leads back to this file. Break the cycle.")
        sources.append(source)


def _profile_path(name_or_path: str, folder: Path) -> Path:
    shipped = shipped_profiles()
    path = shipped.get(name_or_path, folder / name_or_path)
    if path.name == name_or_path and not path.suffix and not os.path.exists(path):
        raise InputError(
            f"No profile {name_or_path!r}. Give a YAML file, or one of: {', '.join(shipped)}."
        )
    return path


def _calibration(kind: Any, given: Any, sources: list[Source]) -> Any:
    """Read now, so that the profile is whole wherever it is sent, shown or frozen."""
    if not (isinstance(given, str) and kind in KINDS):
        return given
    holder = next(each for each in sources if kind in (each.content.get("calibration") or ()))
    try:
        return read_calibration(holder.path.parent / given, {kind: KINDS[kind]})
    except InputError as error:
        place = holder.place(("calibration", kind))
        raise InputError(f"{place}: calibration.{kind}: {error}") from error


def _mesh_path(key: tuple[str, str], path: Path, sources: list[Source]) -> Path:
    """From the folder of the file that names it."""
    location = ("cell", *key, "mesh")

    def names_it(source: Source) -> bool:
        within: Any = source.content
        for part in location:
            within = (within or {}).get(part)
        return bool(within)

    holder = next(filter(names_it, sources))
    if not os.path.isfile(mesh := (holder.path.parent / path).absolute()):
        place = f"{holder.place(location)}: {'.'.join(location)}"
        raise InputError(f"{place}: there is no file {mesh}. Check the path.")
    return mesh


def _model_path(name_or_path: Path, holder: Source) -> Path:
    models = {model.stem: model for model in SHIPPED_MODELS.glob("*.xml")}
    model = models.get(str(name_or_path), (holder.path.parent / name_or_path).absolute())
    if not os.path.isfile(model):
        raise InputError(
            f"{holder.place(('model',))}: model: there is no file {model}. "
            f"Give an MJCF file, or one of: {', '.join(sorted(models))}."
        )
    return model
