"""The software that acts in a skill, as a campaign records it and an executor compares it."""

import sys
from collections.abc import Collection, Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Self

from pydantic import Field

from hardware_profiles.documents import Section
from hardware_profiles.schema import Profile
from skill_executor.packs.bundle import Bundle
from skill_executor.packs.records import encoded, sha256
from skill_executor.software import own
from skill_executor.software.plug_ins import as_loaded, plug_in
from skill_executor.software.sources import version_of
from skill_executor.steps import registry
from twinloop_io.packages import PACKAGES
from twinloop_io.plug_ins import offer
from twinloop_types.text import listed

_AT_START = own.own_files()
"""What this process has imported, whatever is written over it later."""
_version_at_start = cache(version_of)


class Setting(Section):
    """How trials ran, which decides what acted in them."""

    on_cell: bool = False
    with_plant: bool = False
    drivers: dict[str, str] = Field(default_factory=dict)
    """Of the `arm` and the `gripper`. Either may be a plug-in."""

    @classmethod
    def of(cls, profile: Profile, *, on_cell: bool, with_plant: bool) -> Self:
        parts = {"arm": profile.arm, "gripper": profile.maybe_gripper} if on_cell else {}
        drivers = {name: part.driver for name, part in parts.items() if part}
        return cls(on_cell=on_cell, with_plant=with_plant, drivers=drivers)


class Software(Section):
    setting: Setting
    libraries: dict[str, str]
    """Versions, by the names that import them."""
    files: dict[str, str]
    """Digests, by path, that leave out comments, docstrings and layout."""

    @property
    def digest(self) -> str:
        return sha256(encoded([self.files, self.libraries]))

    def brief(self) -> dict[str, object]:
        return {"digest": self.digest, "libraries": self.libraries}

    def agrees(self, other: "Software") -> bool:
        """In all that both name. Their settings may differ."""
        mine, theirs = self.files | self.libraries, other.files | other.libraries
        return all(theirs.get(name, edition) == edition for name, edition in mine.items())

    def changes_in(self, later: "Software") -> list[str]:
        """A library that has only been added since is used by no code that was there."""
        changes = [
            f"{name} is {later.libraries.get(name, 'missing')} and was {version}"
            for name, version in self.libraries.items()
            if later.libraries.get(name) != version
        ]
        for name in sorted(self.files.keys() | later.files.keys()):
            if (was := self.files.get(name)) != (now := later.files.get(name)):
                changes.append(f"{name} {'is gone' if not now else 'changed' if was else 'is new'}")
        return changes


class Installed:
    """The software that would act in one pack here. Make a new one to look again."""

    def __init__(self, bundle: Bundle) -> None:
        used = [registry.find(each.kind, each.name) for each in bundle.dependencies]
        self._modules = {each.operation.__module__ for each in used}
        self._modules |= {package for each in used for package in each.packages}
        proposers = {each.proposer for each in bundle.pack.scene.values() if each.proposer}
        self._modules |= {offer("proposers", each).point.module for each in proposers}
        name = bundle.pack.named_task
        self._judging = {offer("tasks", name).point.module} if name else set()
        self._surrogate = bool(bundle.pack.surrogates())
        self._files: Mapping[str, bytes] = {}
        self._surveys: dict[tuple[str, bool], Software] = {}

    def on_disk(self, setting: Setting) -> Software:
        return self._survey(setting, loaded=False)

    def loaded(self, setting: Setting) -> Software:
        return self._survey(setting, loaded=True)

    def lapse(self, software: Software | None) -> str | None:
        """Why evidence about that software says nothing of this."""
        if software is None:
            return "it does not name the code that acted"
        if changes := software.changes_in(self.on_disk(software.setting)):
            return f"the software has changed: {listed(changes)}"
        return self.staleness(software.setting)

    def staleness(self, setting: Setting) -> str | None:
        if changes := self.loaded(setting).changes_in(self.on_disk(setting)):
            return f"this process began on other software, and needs a restart: {listed(changes)}"
        return None

    def _survey(self, setting: Setting, *, loaded: bool) -> Software:
        if (key := (setting.model_dump_json(), loaded)) not in self._surveys:
            self._files = self._files or own.own_files()
            files = _AT_START if loaded else self._files
            modules = self._modules | (self._judging if setting.with_plant else set())
            self._surveys[key] = _survey(files, setting, modules, self._surrogate, loaded)
        return self._surveys[key]


def prepare(setting: Setting) -> None:
    """Before the first goal, which then need not wait, and while the drivers are as imported."""
    _survey(_AT_START, setting, (), surrogate=False, loaded=True)


def _survey(
    own_files: Mapping[str, bytes],
    setting: Setting,
    modules: Collection[str],
    surrogate: bool,
    loaded: bool,
) -> Software:
    drivers = {
        point.module.partition(".")[0]
        for part, name in setting.drivers.items()
        for point in entry_points(group=f"twinloop.{part}_drivers", name=name)
    }
    packages = {module.partition(".")[0] for module in modules} - {*PACKAGES}
    plug_ins = [*map(as_loaded if loaded else plug_in, sorted({*packages, *drivers}))]
    acting = own.acting(
        frozenset(own_files.items()),
        on_cell=setting.on_cell,
        with_plant=setting.with_plant,
        surrogate=surrogate,
        imported=frozenset(modules).union(*(each.from_twinloop for each in plug_ins)),
    )
    files, used = dict(acting.files), set(acting.libraries)
    for each in plug_ins:
        files |= each.files
        used |= each.libraries
    version = _version_at_start if loaded else version_of
    libraries = {name: found for name in sorted(used) if (found := version(name))}
    return Software(
        setting=setting,
        libraries={"python": "{}.{}".format(*sys.version_info), **libraries},
        files=dict(sorted(files.items())),
    )
