"""Turns a URDF into a MuJoCo model that keeps every link, limit and mimic joint.

MuJoCo's own importer reads few mesh formats, takes a locked joint for an endless one, and makes up
masses without a word.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from hardware_profiles.description.description import Description
from hardware_profiles.description.urdf_joints import add_joints
from hardware_profiles.description.urdf_shapes import Shapes
from hardware_profiles.description.urdf_values import numbers, origin, within
from hardware_profiles.model_files import MAX_NESTING
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose
from twinloop_types.text import listed

_LEAST_KG, _LEAST_KG_M2 = 1e-6, 1e-12


def read_urdf(path: Path, robot: Element, packages: Mapping[str, Path]) -> Description:
    for element in robot.iter():  # What xacro expanded may be in a default namespace.
        element.tag = element.tag.rpartition("}")[2]
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.compiler.boundmass, spec.compiler.boundinertia = _LEAST_KG, _LEAST_KG_M2
    found = Description(path, spec)
    links, joints = _by_name(path, robot, "link"), _by_name(path, robot, "joint")
    bodies, groups = _add_tree(found, links, joints)
    add_joints(found, robot, joints, bodies)
    shapes, repaired, weighed = Shapes(found, robot, packages), [], set()
    for name, link in links.items():
        with within(path, link):
            shapes.add(link, bodies[name])
            if (inertial := link.find("inertial")) is not None and bodies[name] != spec.worldbody:
                repaired += [name] * _set_inertia(bodies[name], inertial)
                weighed |= {groups[name]} if bodies[name].mass else set()
    # To ROS a link without a mass has none. But something that moves must have one.
    unweighed = [name for name in links if groups[name] not in {*weighed, found.root_frame}]
    for name in links:
        bodies[name].explicitinertial = name not in unweighed and bodies[name] != spec.worldbody
        for geom in bodies[name].geoms:
            geom.density = 1000 * (name in unweighed)
    shapes.report()
    found.note("The inertia of {} is not physically possible, and was replaced.", repaired)
    if solid := [name for name in unweighed if bodies[name].geoms]:
        model = spec.copy().compile()
        made_up_kg = sum(model.body(name).mass[0] for name in solid)
        found.note(
            "The file gives no mass for {}. Masses were made up from the collision shapes, as if "
            f"full of water: {made_up_kg:.3g} kg in all. Add <inertial> for the true ones.",
            solid,
        )
    found.note(
        "The file gives neither a mass nor a shape for {}, taken to weigh next to nothing.",
        [name for name in unweighed if name == groups[name] not in map(groups.get, solid)],
    )
    return found


def _by_name(path: Path, robot: Element, tag: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in robot.findall(tag):
        if not (name := element.get("name")) or name in found:
            cause = f"two {tag}s are named {name}" if name else f"a {tag} has no name"
            raise InputError(f"{path}: {cause}. Give each a name of its own.")
        found[name] = element
    return found


def _add_tree(
    found: Description, links: dict[str, Element], joints: dict[str, Element]
) -> tuple[dict[str, Any], dict[str, str]]:
    """Each link's body, and the first link of the rigid group that it is in."""
    above: dict[str, tuple[str, Element]] = {}
    for joint in joints.values():
        with within(found.path, joint):
            parent, child = (_linked(joint, end, links) for end in ("parent", "child"))
            if child in above:
                raise InputError(f"{child} has another parent. A URDF must be a tree")
            above[child] = parent, joint
    roots = [name for name in links if name not in above]
    if not links:
        raise InputError(
            f"{found.path}: it has no links. If it only defines macros, give the file that "
            "calls them, which is often named *.urdf.xacro."
        )
    if len(roots) != 1:
        cause = f"no joint connects {listed(roots)}" if roots else "its joints form a loop"
        raise InputError(f"{found.path}: {cause}. A URDF must be one tree.")
    found.root_frame, world = roots[0], found.spec.worldbody
    bodies = {roots[0]: world if roots[0] == "world" else world.add_body(name=roots[0])}
    groups = {roots[0]: roots[0]}
    for _ in range(MAX_NESTING):
        ready = [name for name in above if name not in bodies and above[name][0] in bodies]
        for name in ready:
            parent, joint = above[name]
            with within(found.path, joint):
                pose = origin(joint)
            bodies[name] = bodies[parent].add_body(
                name=name, pos=pose.position_m, quat=pose.quat_wxyz
            )
            groups[name] = groups[parent] if joint.get("type") == "fixed" else name
    if loose := [name for name in links if name not in bodies]:
        raise InputError(
            f"{found.path}: {listed(loose)} form a loop, or lie over {MAX_NESTING} joints from "
            f"{roots[0]}. A URDF must be one tree."
        )
    return bodies, groups


def _linked(joint: Element, end: str, links: dict[str, Element]) -> str:
    name = next((each.get("link", "") for each in joint.findall(end)), "")
    if name not in links:
        raise InputError(f"its {end} {name!r} is not a link of this file. Correct the name")
    return name


def _set_inertia(body: Any, inertial: Element) -> bool:
    """Returns whether it was repaired: vendors give impossible ones, and ROS never minds."""
    (mass_kg,), pose = numbers(inertial.find("mass"), "value", default=0), origin(inertial)
    if mass_kg < 0:
        raise InputError(f"its mass is {mass_kg:g}. Give it in kilograms")
    rows = (("xx", "xy", "xz"), ("xy", "yy", "yz"), ("xz", "yz", "zz"))
    inertia = inertial.find("inertia")
    tensor = np.array([[numbers(inertia, f"i{key}", default=0)[0] for key in row] for row in rows])
    moments, axes = np.linalg.eigh(tensor)
    impossible = moments[0] < _LEAST_KG_M2 or moments[0] + moments[1] < moments[2] * (1 - 1e-6)
    if impossible:
        moments = np.full(3, max(np.abs(tensor.diagonal()).max(), _LEAST_KG_M2))
    moments[2] = min(moments[2], (moments[0] + moments[1]) * (1 - 1e-5))
    principal = Pose(pose.position_m, pose.rotation @ axes * np.linalg.det(axes))
    body.mass, body.inertia = mass_kg, moments
    body.ipos, body.iquat = principal.position_m, principal.quat_wxyz
    return bool(impossible and mass_kg)
