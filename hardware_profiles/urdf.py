"""Turns a URDF into a MuJoCo model that keeps every link and every mimic joint."""

import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco

from twinloop_types.errors import InputError

_MESH_SUFFIXES = (".stl", ".obj", ".msh", ".STL", ".OBJ")


def urdf_spec(path: Path, robot: Element, packages: Mapping[str, Path]) -> mujoco.MjSpec:
    if any("xacro" in element.tag for element in robot.iter()):
        raise InputError(f"{path}: it has xacro macros. Expand it first: xacro FILE > robot.urdf")
    robot[:] = [child for child in robot if child.tag in ("link", "joint")]
    meshes: dict[str, Path] = {}
    for link in robot.findall("link"):
        # Only collision shapes matter here, and visual meshes are often in formats MuJoCo lacks.
        link[:] = [child for child in link if child.tag != "visual"]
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


def _mesh_path(urdf: Path, address: str, packages: Mapping[str, Path]) -> Path:
    folder = urdf.resolve().parent
    if address.startswith("package://"):
        package, _, inside = address.removeprefix("package://").partition("/")
        roots = [packages[package]] if package in packages else _package_roots(package, folder)
        candidates = [root / inside for root in roots]
        remedy = f"Pass --package {package}=FOLDER"
    else:
        name = unquote(address.removeprefix("file://"))
        candidates, remedy = [folder / name, folder.parent / name], "Correct the path"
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
        *(root if root.name == package else root / package for root in sources),
        *(root / "share" / package for root in listed("AMENT_PREFIX_PATH")),
        *(root / package for root in nearby),
        *nearby,  # A checkout's folder is often not named after its package.
    ]
