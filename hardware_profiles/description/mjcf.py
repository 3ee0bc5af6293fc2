"""Takes the robot out of an MJCF, which may hold a whole scene."""

import os
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np

from hardware_profiles.description.description import Description
from hardware_profiles.description.meshes import SUFFIXES, hull, read_mesh
from hardware_profiles.model_files import expanded_mjcf
from twinloop_types.errors import InputError

_LIKE_RADIANS = 6.3
_FLOORS = (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_HFIELD)


def read_mjcf(path: Path) -> Description:
    root = expanded_mjcf(path)
    for parent in root.iter():  # Textures may be large or absent, and are never drawn.
        parent[:] = [each for each in parent if each.tag not in ("texture", "layer", "skin")]
        parent.attrib.pop("texture", None)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, "unicode"))
    spec.compiler.fusestatic = False  # A fixed body may be the tool frame.
    spec.compiler.discardvisual = False
    found = Description(path, spec, is_scene=True)
    _name_all(spec)
    _choose_shapes(found)
    _read_meshes(found)
    model = spec.compile()
    _check_angles(found, model)
    found.poses = [
        {model.joint(j).name: float(qpos[model.jnt_qposadr[j]]) for j in range(model.njnt)}
        for qpos in model.key_qpos
    ]
    _read_limits(found, model)
    for element in (*spec.keys, *spec.sensors):
        spec.delete(element)
    return found


def _check_angles(found: Description, model: mujoco.MjModel) -> None:
    """A fragment of a model may rely on another file to say that its angles are radians."""
    ranges_rad = model.jnt_range[
        (model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE) & model.jnt_limited
    ]
    most_deg = np.degrees(np.abs(ranges_rad).max(initial=0))
    if found.spec.compiler.degree and len(ranges_rad) > 1 and most_deg < _LIKE_RADIANS:
        raise InputError(
            f"{found.path}: its angles are in degrees, as MJCF's are by default, and no joint "
            f'turns more than {most_deg:.3g}°. If they are radians, add <compiler angle="radian"/>.'
        )


def _name_all(spec: mujoco.MjSpec) -> None:
    for kind, elements in (("body", spec.bodies), ("joint", spec.joints)):
        for index, element in enumerate(elements):
            element.name = element.name or f"{kind}_{index}"
    for body in spec.bodies:
        for index, geom in enumerate(body.geoms):
            geom.name = geom.name or f"{body.name}_shape{index}"


def _choose_shapes(found: Description) -> None:
    spec, from_visuals = found.spec, []
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    floors = [geom for geom in spec.geoms if geom.type in _FLOORS]
    found.note("Left out the floor, {}: the profile has the table.", [g.name for g in floors])
    for element in (*spec.pairs, *floors):
        spec.delete(element)
    for body in spec.bodies:
        solid = [g for g in body.geoms if g.contype or g.conaffinity or g.name in paired]
        visual = [geom for geom in body.geoms if geom not in solid]
        # A marker is no part of the robot: it is see-through, or hangs on no moving body.
        opaque = [geom for geom in visual if geom.rgba[3] == 1 and body != spec.worldbody]
        if opaque and not (solid or body.mocap):
            solid, visual = opaque, [geom for geom in visual if geom not in opaque]
            from_visuals.append(body.name)
        for geom in solid:
            geom.contype = geom.conaffinity = 1
            if opaque and not geom.material and geom.group > 2:
                geom.material, geom.rgba = opaque[0].material, opaque[0].rgba
        for geom in visual if _has_own_mass(spec, body) else ():
            spec.delete(geom)
    found.note("The visual shapes of {} stand in for missing collision shapes.", from_visuals)


def _has_own_mass(spec: mujoco.MjSpec, body: Any) -> bool:
    always = spec.compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
    return bool(body.explicitinertial and not always)


def _read_meshes(found: Description) -> None:
    """MuJoCo itself reads neither ASCII STL, nor DAE, nor over 200,000 faces."""
    spec = found.spec
    for mesh in list(spec.meshes):
        file = Path(mesh.file)
        users = [geom for geom in spec.geoms if geom.meshname == (mesh.name or file.stem)]
        if not users:
            spec.delete(mesh)
        elif file.suffix.lower() in SUFFIXES and os.path.isabs(file):
            vertices, faces = surface = read_mesh(file)
            mesh.name, mesh.file, mesh.content_type = mesh.name or file.stem, "", ""
            if not mesh.refpos.any() and mesh.refquat[0] == 1:
                found.surfaces[mesh.name] = surface
            if all(_has_own_mass(spec, geom.parent) for geom in users):
                mesh.uservert = hull(vertices).ravel()
            else:  # Its volume gives a mass.
                mesh.uservert, mesh.userface = vertices.ravel(), faces.ravel()


def _read_limits(found: Description, model: mujoco.MjModel) -> None:
    """Those that the actuators set count too, since the profile's servos replace them."""
    efforts: dict[int, float] = {}
    for index in range(model.nu):
        gain, bias = model.actuator_gainprm[index, 0], model.actuator_biasprm[index]
        gear = model.actuator_gear[model.actuator_outadr[index], 0]
        control = model.actuator_ctrladr[index]
        commands = (
            model.actuator_ctrlrange[control] if model.actuator_ctrllimited[control] else None
        )
        servo = model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_AFFINE
        forces = [model.actuator_forcerange[index]] * bool(model.actuator_forcelimited[index])
        if commands is not None and not servo:
            forces.append(gain * commands)
        most = min((abs(end) for each in forces for end in each if end), default=np.inf)
        shares = driven_joints(model, index)
        for joint, share in shares.items():
            efforts[joint] = efforts.get(joint, 0.0) + most * abs(gear * share)
        if len(shares) != 1 or commands is None or not (servo and gain and gear):
            continue
        ((joint, share),) = shares.items()
        if bias[1] and model.actuator_dyntype[index] != mujoco.mjtDyn.mjDYN_INTEGRATOR:
            ends = (gain * commands + bias[0]) / (-bias[1] * gear * share)
            _narrow(found, model, joint, sorted(ends))
        elif bias[2] and not bias[1]:
            speed = np.abs(gain * commands / (bias[2] * gear * share)).min()
            found.limit(model.joint(joint).name, "velocity", speed)
    for joint in range(model.njnt):
        name = model.joint(joint).name
        if np.isfinite(efforts.get(joint, np.inf)):
            found.limit(name, "effort", efforts[joint])
        if model.jnt_actfrclimited[joint]:
            found.limit(name, "effort", np.abs(model.jnt_actfrcrange[joint]).min())


def _narrow(found: Description, model: mujoco.MjModel, joint: int, ends: list[float]) -> None:
    name = model.joint(joint).name
    low, high = model.jnt_range[joint] if model.jnt_limited[joint] else (-np.inf, np.inf)
    least, most = max(low, ends[0]), min(high, ends[1])
    if least < most and (least, most) != (low, high):
        found.spans[name] = (float(least), float(most))
        if not np.allclose((least, most), (low, high), atol=0.01):
            found.notes.append(f"Its actuator keeps {name} within {least:g} and {most:g}.")


def driven_joints(model: mujoco.MjModel, actuator: int) -> dict[int, float]:
    """The joint that an actuator drives, or those on its fixed tendon, each with its share."""
    kind, target = model.actuator_trntype[actuator], int(model.actuator_trnid[actuator, 0])
    if kind in (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT)):
        return {target: 1.0}
    return tendon_joints(model, target) if kind == mujoco.mjtTrn.mjTRN_TENDON else {}


def tendon_joints(model: mujoco.MjModel, tendon: int) -> dict[int, float]:
    return {
        int(model.wrap_objid[wrap]): float(model.wrap_prm[wrap])
        for wrap in model.tendon_adr[tendon] + np.arange(model.tendon_num[tendon])
        if model.wrap_type[wrap] == mujoco.mjtWrap.mjWRAP_JOINT
    }
