"""Turns a URDF into a MuJoCo model that keeps every link and every mimic joint."""

import os
import re
from collections.abc import Mapping
from glob import escape
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from hardware_profiles.model_files import read_xml
from twinloop_types.errors import InputError

_MESH_SUFFIXES = (".stl", ".obj", ".msh", ".STL", ".OBJ")
_LEAST_KG_M2 = 1e-10


def urdf_spec(path: Path, robot: Element, packages: Mapping[str, Path]) -> mujoco.MjSpec:
    if any("xacro" in element.tag for element in robot.iter()):
        raise InputError(f"{path}: it has xacro macros. Expand it first: xacro FILE > robot.urdf")
    robot[:] = [child for child in robot if child.tag in ("link", "joint")]
    meshes: dict[str, Path] = {}
    for link in robot.findall("link"):
        # Only collision shapes matter here, and visual meshes are often in formats MuJoCo lacks.
        link[:] = [child for child in link if child.tag != "visual"]
        for inertia in link.iter("inertia"):
            _make_physical(inertia)
        for mesh in link.iter("mesh"):
            found = _mesh_path(path, mesh.get("filename", ""), packages)
            # MuJoCo names a mesh after its file, which would confuse two of the same name.
            alias = f"mesh{len(meshes)}{found.suffix.lower()}"
            meshes[alias] = found
            mesh.set("filename", alias)
    mimics = {}
    for joint in robot.findall("joint"):
        if (mimic := joint.find("mimic")) is not None:
            joint.remove(mimic)
            if joint.get("type") != "fixed":
                mimics[joint.get("name", "")] = mimic
        if joint.get("type") == "continuous":
            for limit in joint.findall("limit"):
                limit.attrib = {k: v for k, v in limit.items() if k not in ("lower", "upper")}
    ElementTree.SubElement(
        ElementTree.SubElement(robot, "mujoco"),
        "compiler",
        fusestatic="false",
        balanceinertia="true",
        boundmass="0.001",
        boundinertia="1e-8",
    )
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, "unicode"))
    for mesh in spec.meshes:
        mesh.file = str(meshes[Path(mesh.file).name])
    for follower, mimic in mimics.items():
        coupling = spec.add_equality(
            type=mujoco.mjtEq.mjEQ_JOINT,
            objtype=mujoco.mjtObj.mjOBJ_JOINT,
            name1=follower,
            name2=mimic.get("joint", ""),
            solref=[0.004, 1],
        )
        coupling.data[:5] = [
            float(mimic.get("offset", 0)),
            float(mimic.get("multiplier", 1)),
            0,
            0,
            0,
        ]
    return spec


def urdf_speeds_rad_s(robot: Element) -> dict[str, float]:
    return {
        joint.get("name", ""): float(limit.get("velocity", 0))
        for joint in robot.findall("joint")
        for limit in joint.findall("limit")
    }


def _make_physical(inertia: Element) -> None:
    """Vendors give impossible inertias to light parts, and ROS never minds."""
    rows = (("xx", "xy", "xz"), ("xy", "yy", "yz"), ("xz", "yz", "zz"))
    tensor = np.array([[float(inertia.get(f"i{key}", 0)) for key in row] for row in rows])
    if np.isfinite(tensor).all() and np.linalg.eigvalsh(tensor)[0] < _LEAST_KG_M2:
        moment = str(max(np.abs(tensor.diagonal()).max(), _LEAST_KG_M2))
        inertia.attrib = {
            f"i{key}": moment if key[0] == key[1] else "0" for row in rows for key in row
        }


def _mesh_path(urdf: Path, address: str, packages: Mapping[str, Path]) -> Path:
    folder = urdf.resolve().parent
    name = unquote(address.removeprefix("file://"))
    candidates, remedy = [folder / name, folder.parent / name], "Correct the path"
    # xacro writes `$(find NAME)` as a path on the machine that expanded it.
    if packaged := re.fullmatch(r"(?:package://|/.*/share/)([^/]+)/(.*)", name):
        package, inside = packaged.groups()
        roots = [packages[package]] if package in packages else _package_roots(package, folder)
        candidates = [*candidates[: name.startswith("/")], *(root / inside for root in roots)]
        remedy = f"Pass --package {package}=FOLDER"
    for candidate in candidates:
        if candidate.name:
            twins = [candidate.with_suffix(suffix) for suffix in _MESH_SUFFIXES]
            for path in sorted(twins, key=lambda twin: twin != candidate):
                if path.is_file():
                    return path.absolute()
        if candidate.is_file():
            raise InputError(f"{urdf}: MuJoCo cannot read {candidate}. Save an STL beside it.")
    raise InputError(f"{urdf}: the collision mesh {address} is not found. {remedy}.")


def _package_roots(package: str, folder: Path) -> list[Path]:
    def listed(variable: str) -> list[Path]:
        return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]

    sources, nearby = listed("ROS_PACKAGE_PATH"), [folder, *folder.parents[:3]]
    return [
        *(found for root in sources for found in _below(root, package)),
        *(root / "share" / package for root in listed("AMENT_PREFIX_PATH")),
        *(root / package for root in nearby),
        # A checkout's folder is often not named after its package.
        *(root for root in nearby if _package_name(root) in (package, None)),
    ]


def _below(root: Path, package: str) -> list[Path]:
    """A source folder may hold a package directly, or inside a repository."""
    return (
        [root]
        if root.name == package
        else [root / package, *sorted(root.glob(f"*/{escape(package)}"))]
    )


def _package_name(folder: Path) -> str | None:
    try:
        return (read_xml(folder / "package.xml").findtext("name") or "").strip()
    except InputError:
        return None
