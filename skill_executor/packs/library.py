"""The shipped and installed packs, and how a skill is found among them or on disk."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from hardware_profiles.documents import read_document, read_source
from hardware_profiles.schema import Profile
from skill_executor.packs.archive import unzipped
from skill_executor.packs.bundle import Bundle, build, require_files, verify
from skill_executor.packs.fit import misfits
from skill_executor.packs.members import PACK_FILE, check_files, check_name, read_file, read_folder
from skill_executor.packs.schema import Pack
from skill_executor.policies.addresses import Servers
from twinloop_io.files import home, remove_file, writable_folder, write_atomically
from twinloop_io.plug_ins import SHIPPED
from twinloop_types.entities import Entity
from twinloop_types.errors import InputError


class AmbiguousSkillError(InputError):
    def __init__(self, skill: str, names: list[str]) -> None:
        super().__init__(f"{skill!r:.80} fits {' and '.join(names)}. Give one of those names.")
        self.names = names


def shipped_skills() -> list[str]:
    return sorted(path.parents[1].name for path in SHIPPED.glob(f"*/pack/{PACK_FILE}"))


def shipped_pack(name: str) -> Path:
    return SHIPPED / name / "pack"


def installed_skills() -> list[str]:
    return sorted(path.stem for path in _installed_folder().glob("*.zip"))


def library() -> dict[str, Path]:
    """Each skill's folder or zip, by name. An installed pack hides a shipped one of its name."""
    paths = {name: shipped_pack(name) for name in shipped_skills()}
    paths |= {name: _installed_path(name) for name in installed_skills()}
    return dict(sorted(paths.items()))


def resolve(skill: str) -> str:
    """A name in the library or an absolute path, from a name, a folder, a zip or an alias."""
    known = library()
    if skill in known:
        return skill
    if os.path.isfile(Path(skill, PACK_FILE)) or os.path.isfile(skill):
        return str(Path(skill).absolute())
    wanted = "" if "/" in skill else _plain(skill)  # A mistyped path must not run another pack.
    fitting = [name for name in known if wanted and wanted in _spellings(name, known[name])]
    if len(fitting) > 1:
        raise AmbiguousSkillError(skill, fitting)
    if not fitting:
        raise InputError(
            f"No skill {skill!r:.200}. Give a pack's zip, a folder that holds a {PACK_FILE}, "
            f"or one of: {', '.join(known)}."
        )
    return fitting[0]


def load_pack(skill: str) -> Pack:
    """A zip is verified whole. Of a folder, only what the skill needs is read."""
    path = _locate(skill)
    if not path.is_dir():
        return _open(path).pack
    pack = read_document(path / PACK_FILE, Pack)
    for name in pack.meshes():
        check_name(path, name)
    require_files(path, pack, lambda name: os.path.isfile(path / name))
    check_files(path, {name: read_file(path / name) for name in pack.weights()})
    return pack


def require_policies(skill: str, pack: Pack, profile: Profile, servers: Servers) -> None:
    """Before any trial, since each would be rejected."""
    if pack.policies_run():
        policies = open_bundle(skill).policies
        for why in (*misfits(pack, profile), *policies.misfits(profile)):
            raise InputError(f"{why}.")
        policies.loaded(servers, profile, {})


def require_used(servers: Servers, packs: Sequence[Pack]) -> None:
    """Or a slip in PACK.NAME would leave that pack to another server."""
    served = [(e.name, n) for e in packs for n, its in e.policies_run().items() if its.protocol]
    known = sorted({key for pack, name in served for key in (name, f"{pack}.{name}")})
    for key in servers.keys() - {*known}:
        raise InputError(
            f"--policy-server names {key}, which is no served policy here. Those are: "
            f"{', '.join(known) or 'none'}. A pack goes by its `name`, so give each its own."
        )


def load_entities(skill: str, pack: Pack) -> dict[str, Entity]:
    """Of the pack that `load_pack` gave for that skill."""
    if not pack.meshes():
        return pack.entities(pack.name, {})
    if not (path := _locate(skill)).is_dir():
        return _open(path).entities
    return pack.entities(str(path), {name: read_file(path / name) for name in pack.meshes()})


def open_bundle(skill: str) -> Bundle:
    return _open(_locate(skill))


def install(bundle: Bundle, *, replace: bool = False) -> Path:
    """What a name means changes only with `replace`."""
    name = bundle.pack.name
    path = _installed_path(name)
    if not replace and name in installed_skills():
        if read_file(path) != bundle.archive:
            raise InputError(f"Another {name} is installed. Pass --replace to use this one.")
    elif not replace and name in shipped_skills():
        shipped = _open(shipped_pack(name))
        if shipped.pack_hash != bundle.pack_hash:
            raise InputError(f"twinloop ships another {name}. Pass --replace to use this one.")
    writable_folder(path.parent)
    write_atomically(path, bundle.archive)
    return path


def remove(name: str) -> None:
    if name not in installed_skills():
        cause = "ships with twinloop" if name in shipped_skills() else "is not installed"
        known = ", ".join(installed_skills()) or "none"
        raise InputError(f"{name!r:.80} {cause}. These can be removed: {known}.")
    remove_file(_installed_path(name))


def _installed_folder() -> Path:
    return home() / "packs"


def _installed_path(name: str) -> Path:
    return _installed_folder() / f"{name}.zip"


def _locate(skill: str) -> Path:
    found = resolve(skill)
    return library().get(found, Path(found))


def _open(path: Path) -> Bundle:
    if path.is_dir():
        # `colcon build --symlink-install` makes links of the shipped files.
        return build(str(path), read_folder(path, follow_links=path.is_relative_to(SHIPPED)))
    bundle = verify(str(path), read_file(path))
    if path.parent == _installed_folder() and bundle.pack.name != path.stem:
        raise InputError(f"{path}: it holds {bundle.pack.name}. Remove it and install it again.")
    return bundle


def _plain(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _spellings(name: str, path: Path) -> set[str]:
    """Without validating the pack, so that a search imports no other package's steps."""
    try:
        content = None
        if not path.is_dir():
            content = unzipped(str(path), read_file(path)).get(PACK_FILE, b"")
        aliases = read_source(path / PACK_FILE, content).content.get("aliases")
    except InputError:  # Its name still finds it, and loading it then gives the cause.
        aliases = None
    return {_plain(str(each)) for each in (name, *(aliases if isinstance(aliases, list) else ()))}
