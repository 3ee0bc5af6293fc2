"""Reads a description in any of its formats."""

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
    kind = root.tag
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
