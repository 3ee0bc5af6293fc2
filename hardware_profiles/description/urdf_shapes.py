"""A URDF's collision shapes, and where its meshes are."""

import os
import re
from collections.abc import Mapping
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from hardware_profiles.description.description import Description
from hardware_profiles.description.meshes import (
    SUFFIXES,
    Surface,
    add_hull,
    hull,
    is_empty,
    read_mesh,
)
from hardware_profiles.description.packages import package_roots, unnamed_roots
from hardware_profiles.description.urdf_values import numbers, origin
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array
from twinloop_types.text import listed

_GREY = (0.7, 0.7, 0.72, 1.0)
_PRIMITIVES = {
    "box": mujoco.mjtGeom.mjGEOM_BOX,
    "sphere": mujoco.mjtGeom.mjGEOM_SPHERE,
    "cylinder": mujoco.mjtGeom.mjGEOM_CYLINDER,
    "capsule": mujoco.mjtGeom.mjGEOM_CAPSULE,
}


def _half_sizes_m(shape: Element) -> Array:
    if shape.tag == "box":
        return numbers(shape, "size", 3) / 2
    if shape.tag == "sphere":
        return numbers(shape, "radius")
    return np.concatenate([numbers(shape, "radius"), numbers(shape, "length") / 2])


class Shapes:
    def __init__(self, found: Description, robot: Element, packages: Mapping[str, Path]) -> None:
        self._found, self._packages = found, packages
        self._meshdirs = [each.get("meshdir", "") for each in robot.findall("mujoco/compiler")]
        self._colors = {
            material.get("name"): color
            for material in robot.iter("material")
            for color in material.findall("color")
        }
        self._read = cache(read_mesh)
        self._hull = cache(lambda file: hull(self._read(file).vertices))
        self._from_visuals: list[str] = []
        self._empty: list[str] = []
        self._copies: list[str] = []

    def add(self, link: Element, body: Any) -> None:
        """Its collision shapes, or its visual ones if it has none."""
        name, collisions = link.get("name", ""), link.findall("collision")
        for index, element in enumerate(collisions or link.findall("visual")):
            try:
                geom = self._add(element, body, f"{name}_shape{index}")
            except InputError as error:
                if collisions:
                    raise
                self._found.notes.append(
                    f"Nothing will avoid a part of {name}, which has no collision shape, and a "
                    f"visual one that cannot be used: {str(error).rstrip('.')}."
                )
                continue
            if geom is None:
                self._empty.append(name)
            else:
                geom.rgba = self._color(link)
                self._from_visuals += [] if collisions else [name]

    def report(self) -> None:
        note = self._found.note
        note("The visual shapes of {} stand in for missing collision shapes.", self._from_visuals)
        note("A shape of {} has no size, and was left out.", self._empty)
        note("Read {}, in place of a mesh that is absent or in another format.", self._copies)

    def _add(self, element: Element, body: Any, name: str) -> Any:
        shapes, pose = element.findall("geometry/*"), origin(element)
        if len(shapes) != 1 or shapes[0].tag not in ("mesh", *_PRIMITIVES):
            raise InputError(
                f"a <geometry> holds {listed([each.tag for each in shapes]) or 'nothing'}. "
                "Give it one box, cylinder, capsule, sphere or mesh"
            )
        (shape,) = shapes
        if shape.tag == "mesh":
            scale = numbers(shape, "scale", 1 if len(shape.get("scale", "").split()) == 1 else 3, 1)
            if not scale.all() or is_empty(file := self._mesh_path(shape.get("filename", ""))):
                return None
            points_m = self._hull(file) * scale
            geom = add_hull(self._found.spec, body, name, points_m)
            vertices, faces = self._read(file)
            self._found.surfaces[name] = Surface(vertices * scale, faces)
        else:
            if (size_m := _half_sizes_m(shape)).min() < 0:
                raise InputError(f"its {shape.tag} has a negative size. Give it in metres")
            if not size_m.any():
                return None
            size_m = np.pad(np.maximum(size_m, 1e-5), (0, 3 - len(size_m)))
            geom = body.add_geom(name=name, type=_PRIMITIVES[shape.tag], size=size_m)
        geom.pos, geom.quat = pose.position_m, pose.quat_wxyz
        return geom

    def _color(self, link: Element) -> tuple[float, ...]:
        for material in link.findall("visual/material"):
            color = next(iter(material.findall("color")), self._colors.get(material.get("name")))
            words = re.findall(r"\d*\.?\d+", "" if color is None else color.get("rgba", ""))
            if len(words) == 4:
                return (*(min(float(word), 1.0) for word in words[:3]), 1.0)
        return _GREY

    def _mesh_path(self, address: str) -> Path:
        urdf = self._found.path
        folder = urdf.resolve().parent
        name = unquote(address.strip().removeprefix("file://")).replace("\\", "/")
        folders = [folder, folder.parent, *(folder / each for each in self._meshdirs)]
        candidates: Any = [each / name for each in folders]
        remedy = "Correct the path"
        # xacro writes `$(find NAME)` as a path on the machine that expanded it.
        if packaged := re.fullmatch(r"(?:package://|model://|/.*/share/)([^/]+)/+(.*)", name):
            package, inside = packaged.groups()
            roots = chain(
                package_roots(package, urdf, self._packages),
                [] if package in self._packages else unnamed_roots(urdf),
            )
            candidates = chain(candidates[: name.startswith("/")], (r / inside for r in roots))
            remedy = f"Pass --package {package}=FOLDER"
            if package in self._packages:
                remedy = f"{self._packages[package]} has no {inside}: check its version"
        for candidate in candidates:
            if os.path.isfile(candidate) and candidate.suffix.lower() in SUFFIXES:
                return Path(candidate)
            for suffix in (*SUFFIXES, *map(str.upper, SUFFIXES)) if candidate.name else ():
                if os.path.isfile(copy := candidate.with_suffix(suffix)):
                    self._copies.append(copy.name)
                    return Path(copy)
            if os.path.isfile(candidate):
                raise InputError(f"{candidate} is not STL, OBJ, DAE or PLY. Save an STL beside it")
        raise InputError(f"the mesh {address} is not found. {remedy}")
