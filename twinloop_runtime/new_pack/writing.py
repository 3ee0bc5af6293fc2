"""Writes a pack that finds a part, picks it, and places it in a nest or on the table."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from hardware_profiles.entities import read_mesh
from hardware_profiles.schema import Profile
from hardware_profiles.shapes.balance import TIPS_RAD, centre_of_mass_m, resting_normals, settling
from hardware_profiles.shapes.loading import mesh_shape
from hardware_profiles.shapes.symmetry import origin_shift_m
from hardware_profiles.shapes.visible import placed, surface_of
from qualification.tasks.vetting import vet
from skill_executor.packs import bundle
from skill_executor.packs.members import PACK_FILE
from twinloop_io.files import writable_folder, write_atomically
from twinloop_runtime.new_pack.areas import Area, two_areas
from twinloop_runtime.new_pack.seat import find_seat
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose
from twinloop_types.shapes import Surface

_WITHOUT_UNIT = (".stl", ".obj", ".ply")
_ORIGIN_ASIDE_M = 0.02
_DOWN = np.array([0.0, 0.0, -1.0])
_DENSITY_KG_M3 = (1000.0, 2700.0)
"""From plastic to aluminium."""
_GUESSED_MASS_KG = (0.01, 0.3)
_PACK = """\
format: 3
name: {name}
goal: {goal}
scene:
  part:
    mesh: {part.file}{part.unit_line}
    mass_kg: {mass}
    start: {{{start}, yaw_rad: [-3.14, 3.14]}}{nest}
success:  # What the judge, or an operator, checks.
  - {{check: at, with: {{entity: part, {target}, {within}}}}}
  - {{check: released, with: {{entity: part}}}}
procedure:
  - {{step: find, with: {{entity: part}}}}
  - {{step: pick, with: {{entity: part}}}}
  - {{step: place, with: {{entity: part, {target}}}}}
  - step: go_home
verifier: {{check: at, with: {{entity: part, {target}, {within}}}}}
recoveries:
  - {{faults: [grasp_missed, grasp_slipped, object_moved, object_not_seen, not_verified], attempts: 3, do: [{{step: release}}]}}
retry_budget: 3
timeout_s: 120
"""  # noqa: E501
_NEST = """
  nest:
    mesh: {nest.file}{nest.unit_line}
    fixed: true
    start: {{{start}, yaw_rad: [-0.5, 0.5]}}
    told_within: {{position_m: 0.001, angle_rad: 0.01}}
    frames: {{seat: {{position_m: {position_m}, rpy_rad: {rpy_rad}}}}}"""


@dataclass(frozen=True)
class NewPack:
    name: str
    files: list[Path]
    notes: list[str]
    """What was repaired, moved or guessed."""


@dataclass(frozen=True)
class _Mesh:
    """As it goes into the pack."""

    file: str
    content: bytes
    unit: str | None
    surface: Surface

    @property
    def unit_line(self) -> str:
        return f"\n    unit: {self.unit}" if self.unit else ""

    @property
    def radius_m(self) -> float:
        return float(np.linalg.norm(self.surface.vertices_m[:, :2], axis=1).max())


def new_pack(
    folder: Path,
    mesh: Path,
    unit: str | None,
    profile: Profile,
    into: Path | None = None,
    mass_kg: float | None = None,
) -> NewPack:
    """Nothing is written unless the pack builds, and suits the profile."""
    if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder}: it exists, and is not an empty folder. Choose another name.")
    if mass_kg is not None and not 0.001 <= mass_kg <= 100:
        raise InputError(f"--mass is {mass_kg:g}. Give kilograms, from 0.001 to 100.")
    notes: list[str] = []
    part = _mesh("part", mesh, unit, notes)
    nest = _mesh("nest", into, unit, notes) if into else None
    start, end = two_areas(profile, part.radius_m, (nest or part).radius_m)
    if nest:
        ending = _into_nest(part, nest, end, notes)
    else:
        height_m = profile.cell.table_height_m - part.surface.vertices_m[:, 2].min()
        target = f"position_m: {_numbers([*end.middle_m, height_m])}"
        ending = {"goal": "Move the part to its place.", "nest": "", "target": target}
        ending["within"] = "within_m: 0.01"
    name = _name_for(folder)
    mass = mass_kg or _guessed_mass(part, notes)
    text = _PACK.format(name=f'"{name}"', part=part, mass=mass, start=_ranges(start), **ending)
    files = {each.file: each.content for each in (part, nest) if each} | {PACK_FILE: text.encode()}
    vet(bundle.build(str(folder), files), [profile])
    for file, content in files.items():
        write_atomically(writable_folder(folder) / file, content)
    return NewPack(name, [folder / file for file in files], notes)


def _mesh(role: str, path: Path, unit: str | None, notes: list[str]) -> _Mesh:
    suffix, (place, content) = path.suffix.lower(), read_mesh(path)
    unit = unit if suffix in _WITHOUT_UNIT else None
    shape = mesh_shape(place, content, unit)
    notes += [f"{path}: {each}" for each in shape.repairs]
    surface = surface_of(shape)
    topples = role == "part" and settling(shape).magnitude() > TIPS_RAD
    low_m, high_m = surface.vertices_m.min(axis=0), surface.vertices_m.max(axis=0)
    outside = np.maximum(low_m, -high_m).max() > _ORIGIN_ASIDE_M
    if not (topples or outside or (role == "part" and origin_shift_m(shape.symmetry))):
        return _Mesh(role + suffix, content, unit, surface)
    laid = "It would not rest as it is drawn, so the copy lies on its side. " if topples else ""
    notes.append(f"{path}: {laid}The copy's origin is moved to its middle.")
    down = resting_normals(shape)[0] if topples else _DOWN
    turn = Pose(np.zeros(3), Rotation.align_vectors(_DOWN, down)[0].as_matrix())
    origin_m = turn.apply(centre_of_mass_m(shape))
    if not shape.symmetry.axis:  # Or a roll would move it.
        origin_m[2] = turn.apply(surface.vertices_m)[:, 2].min()
    surface = placed(surface, turn.shifted(-origin_m))
    stl = trimesh.Trimesh(1e3 * surface.vertices_m, surface.faces).export(file_type="stl")
    return _Mesh(f"{role}.stl", stl, "mm", surface)


def _into_nest(part: _Mesh, nest: _Mesh, area: Area, notes: list[str]) -> dict[str, str]:
    seat = find_seat(part.surface, nest.surface)
    if not seat.held:
        notes.append(
            "No pocket or pin of the nest holds the part as it is drawn, with z up, so its seat is "
            "on the middle of the nest. If it belongs elsewhere, edit `frames`."
        )
    position_m, rpy_rad = _numbers(seat.position_m), _numbers([0, 0, seat.yaw_rad])
    return {
        "goal": "Put the part into its nest.",
        "nest": _NEST.format(
            nest=nest, start=_ranges(area), position_m=position_m, rpy_rad=rpy_rad
        ),
        "target": "frame: nest/seat",
        "within": "within_m: 0.005, within_rad: 0.1",
    }


def _guessed_mass(part: _Mesh, notes: list[str]) -> str:
    volume_m3 = trimesh.Trimesh(part.surface.vertices_m, part.surface.faces).volume
    masses_kg = np.multiply(_DENSITY_KG_M3, volume_m3)
    low_kg, high_kg = masses_kg.clip(*_GUESSED_MASS_KG)
    notes.append(
        f"The part's mass is a guess from its volume: {1e3 * low_kg:.0f} to {1e3 * high_kg:.0f} g. "
        "Weigh it, and edit `mass_kg`."
    )
    return _numbers([low_kg, high_kg], 3)


def _name_for(folder: Path) -> str:
    name = "_".join(re.findall(r"[a-z0-9]+", folder.resolve().name.lower()))
    return (name if name[:1].isalpha() else f"skill_{name}".rstrip("_"))[:64]


def _ranges(area: Area) -> str:
    x_m, y_m = (_numbers([each - area.half_m, each + area.half_m], 3) for each in area.middle_m)
    return f"x_m: {x_m}, y_m: {y_m}"


def _numbers(values: Iterable[float], decimals: int = 4) -> str:
    return f"[{', '.join(f'{round(each, decimals) + 0.0:g}' for each in values)}]"
