"""Reads a description in any of its formats, and mounts a gripper's on an arm's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import mujoco
import numpy as np

from hardware_profiles.description.description import Description
from hardware_profiles.description.mjcf import read_mjcf
from hardware_profiles.description.urdf import read_urdf
from hardware_profiles.description.xacro_files import expand, is_xacro
from hardware_profiles.model_files import read_xml
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose

MOUNTED = "gripper/"
"""Before the names of a mounted gripper's parts. It stays only where the arm has the same name."""
_MOST_REACH_M = 30.0
_MOST_REACHES, _LEAST_REACH_M = 3.0, 0.5
_TINY_M = 0.001


@dataclass(frozen=True)
class DescriptionFile:
    path: Path
    arguments: Mapping[str, str] = field(default_factory=dict)
    """For xacro."""


@contextmanager
def mujoco_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, mujoco.FatalError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: MuJoCo cannot load it: {cause}. Correct the model.") from error


def read_description(file: DescriptionFile, packages: Mapping[str, Path]) -> Description:
    path, warnings = file.path, list[str]()
    root = read_xml(path)
    kind = root.tag.rpartition("}")[2]
    if kind not in ("robot", "mujoco"):
        raise InputError(f"{path}: it begins with <{kind}>. Give a URDF, a xacro or an MJCF.")
    if kind == "robot" and is_xacro(root):
        root, warnings = expand(path, file.arguments, packages)
    elif file.arguments:
        raise InputError(f"{path}: it is not xacro, so it takes no arguments. Leave them out.")
    with mujoco_errors(path):
        found = read_urdf(path, root, packages) if kind == "robot" else read_mjcf(path)
        found.notes += warnings
        _check_sizes(found, found.spec.copy().compile())
    return found


def mount(arm: Description, gripper: Description, frame: str, frame_from_gripper: Pose) -> None:
    """`frame` is one of the arm's sites."""
    for body in list(gripper.spec.worldbody.bodies):
        free = [joint for joint in body.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE]
        if body.mocap or (free and not body.bodies):
            gripper.notes.append(f"Left out {body.name}, which is loose.")
            gripper.spec.delete(body)
        elif free:
            gripper.spec.delete(free[0])
    site = arm.spec.copy().compile().site(frame)
    pose = Pose.from_quat(site.pos, np.roll(site.quat, -1).tolist()) @ frame_from_gripper
    body = arm.spec.site(frame).parent.add_body(
        name=f"{MOUNTED}gripper_mount", pos=pose.position_m, quat=pose.quat_wxyz
    )
    compiler, other = arm.spec.compiler, gripper.spec.compiler
    compiler.boundmass = max(compiler.boundmass, other.boundmass)
    compiler.boundinertia = max(compiler.boundinertia, other.boundinertia)
    gripper.spec.option = arm.spec.option
    arm.spec.attach(gripper.spec, prefix=MOUNTED, frame=body.add_frame())
    arm.limits |= {MOUNTED + name: limits for name, limits in gripper.limits.items()}
    arm.spans |= {MOUNTED + name: span for name, span in gripper.spans.items()}
    arm.notes += [f"{gripper.path.name}: {note}" for note in gripper.notes]


def _check_sizes(found: Description, model: mujoco.MjModel) -> None:
    """Millimetres and inches that were written where metres belong."""
    steps_m = np.linalg.norm(model.body_pos, axis=1) * (model.body_parentid > 0)
    if steps_m.max() > _MOST_REACH_M:
        raise InputError(
            f"{found.path}: {model.body(int(steps_m.argmax())).name} lies {steps_m.max():.0f} m "
            "from its parent. Give positions in metres."
        )
    most_m = _MOST_REACHES * max(steps_m.sum(), _LEAST_REACH_M)
    sizes_m, large, tiny = 2 * model.geom_aabb[:, 3:].max(axis=1), [], []
    for geom in np.flatnonzero(model.geom_contype):
        body, is_mesh = model.body(model.geom_bodyid[geom]), model.geom_dataid[geom] >= 0
        if sizes_m[geom] > most_m and body.weldid[0]:
            raise InputError(
                f"{found.path}: a shape of {body.name} is {sizes_m[geom]:.3g} m across, on a "
                f"robot whose links add up to {steps_m.sum():.2g} m. Give its size in metres"
                + ': for a mesh in millimetres, add scale="0.001 0.001 0.001"' * bool(is_mesh)
                + "."
            )
        large += [body.name] * bool(sizes_m[geom] > most_m)
        tiny += [body.name] * bool(is_mesh and sizes_m[geom] < _TINY_M)
    found.note(f"A shape of {{}} is over {most_m:.2g} m across. Check its unit and scale.", large)
    found.note("A mesh of {} is under 1 mm across. Check its unit and scale.", tiny)
