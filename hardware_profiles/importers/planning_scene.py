"""A MoveIt planning scene's collision objects, into `cell.obstacles`.

What a profile has no shape for is enclosed in one that it has. Nothing solid is passed over.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hardware_profiles.importers.values import Imported, Options, number, section
from hardware_profiles.schema import Profile
from twinloop_types.errors import InputError
from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.text import listed

_KINDS = {"1": "box", "2": "sphere", "3": "cylinder", "4": "cone"}
_SIZES = {"box": 3, "sphere": 1, "cylinder": 2, "cone": 2}
_ADD = ("0", "add", "\0", "b'\\x00'", "AA==")
"""As tools print the byte that says so."""
_LEAST_M = 0.001
_KEY = "collision_objects"


def import_planning_scene(config: dict[str, Any], profile: Profile, _: Options) -> Imported | None:
    scene = config["scene"] if isinstance(config.get("scene"), dict) else config
    world = scene.get("world", scene)
    if not (isinstance(world, dict) and _KEY in world):
        return None
    imported, obstacles = Imported("planning_scene"), dict[str, Any]()
    _refuse_the_rest(scene, world)
    for each in _listed(world[_KEY], _KEY):
        name = str(section(each, _KEY).get("id") or "object")
        if str(each.get("operation", 0)).lower() not in map(str.lower, _ADD):
            raise InputError(f"{_KEY}.operation of {name} changes a scene. Give a whole scene.")
        frame = _frame(each, scene, profile, name) @ _pose(each.get("pose"), f"{_KEY}.pose")
        shapes = [*_shapes(each, name, imported.notes)]
        for index, (pose, shape) in enumerate(shapes, 1):
            key = name if len(shapes) == 1 else f"{name}_{index}"
            if key in obstacles:
                raise InputError(f"{_KEY}.id is {name!r:.60} twice. Rename one.")
            placed = frame @ pose
            obstacles[key] = {"size_m": None, "cylinder": None, "mesh": None} | shape
            obstacles[key] |= {"position_m": placed.position_m.tolist()}
            obstacles[key] |= {"rpy_rad": placed.rpy_rad.tolist()}
    table_m = profile.cell.table_height_m
    if under := [name for name, each in obstacles.items() if each["position_m"][2] < table_m]:
        imported.notes.append(
            f"Below the table, which is endless: {listed(under):.200}. If the arm is to reach "
            "there, lower cell.table_height_m and control.workspace."
        )
    imported.override = {"cell": {"obstacles": obstacles}} if obstacles else {}
    return imported


def _refuse_the_rest(scene: dict[str, Any], world: dict[str, Any]) -> None:
    octomap, state = world.get("octomap"), scene.get("robot_state")
    if isinstance(octomap, dict) and section(octomap.get("octomap", {}), "octomap").get("data"):
        raise InputError("world.octomap cannot be imported. Put boxes in its place.")
    if isinstance(state, dict) and state.get("attached_collision_objects"):
        raise InputError(
            "robot_state.attached_collision_objects cannot be imported. Put a tool into the "
            "robot's description, and a part into a pack's scene."
        )


def _frame(each: dict[str, Any], scene: dict[str, Any], profile: Profile, name: str) -> Pose:
    """The cell from the frame that it is given in."""
    frame = str(section(each.get("header", {}), "header").get("frame_id") or "").lstrip("/")
    base = profile.cell.base_pose.pose
    if frame in (profile.arm.base_frame, profile.frame):
        return base if frame == profile.arm.base_frame else IDENTITY
    state = section(scene.get("robot_state", {}), "robot_state")
    joints = section(state.get("multi_dof_joint_state", {}), "multi_dof_joint_state")
    for transform in _listed(joints.get("transforms"), "transforms")[:1]:  # Its virtual joint.
        base = base @ _pose(transform, "transforms").inverse()
    if frame in ("", "world"):
        return base
    for fixed in _listed(scene.get("fixed_frame_transforms"), "fixed_frame_transforms"):
        if str(section(fixed, "fixed_frame_transforms").get("child_frame_id")).lstrip("/") == frame:
            return base @ _pose(fixed.get("transform"), "fixed_frame_transforms")
    raise InputError(
        f"{_KEY}.header.frame_id of {name} is {frame!r:.60}, which the scene does not place. "
        f"Give it in {profile.arm.base_frame}."
    )


def _shapes(
    each: dict[str, Any], name: str, notes: list[str]
) -> Iterator[tuple[Pose, dict[str, Any]]]:
    if each.get("planes"):
        raise InputError(f"{_KEY}.planes of {name} cannot be imported. Make it a box.")
    for primitive, pose in _placed(each, "primitives", "primitive_poses"):
        kind = str(primitive.get("type")).lower()
        if (kind := _KINDS.get(kind, kind)) not in _SIZES:
            raise InputError(f"{_KEY}.type of {name} is {kind!r:.40}. Use {listed(_SIZES)}.")
        sizes_m = _numbers(primitive.get("dimensions"), f"{_KEY}.dimensions", _SIZES[kind])
        if sizes_m.min() < 0:
            raise InputError(f"{_KEY}.dimensions of {name} are negative. Correct them.")
        if kind == "box":
            yield pose, {"size_m": sizes_m.clip(_LEAST_M).tolist()}
            continue
        height_m, diameter_m = 2 * sizes_m[[0, 0]] if kind == "sphere" else sizes_m * [1, 2]
        notes += [f"The {kind} {name} is taken as the cylinder around it."] * (kind != "cylinder")
        sides_m = max(float(diameter_m), _LEAST_M), max(float(height_m), _LEAST_M)
        yield pose, {"cylinder": dict(zip(("diameter_m", "height_m"), sides_m, strict=True))}
    for mesh, pose in _placed(each, "meshes", "mesh_poses"):
        key = f"{_KEY}.vertices"
        points_m = np.array([_numbers(v, key, 3) for v in _listed(mesh.get("vertices"), key)])
        if not len(points_m):
            raise InputError(f"{key} of {name} are missing. Write the mesh into the scene.")
        middle = IDENTITY.shifted((points_m.min(axis=0) + points_m.max(axis=0)) / 2)
        notes.append(f"The mesh {name} is taken as the box around it. Name its file for its shape.")
        yield pose @ middle, {"size_m": np.ptp(points_m, axis=0).clip(_LEAST_M).tolist()}


def _placed(each: dict[str, Any], key: str, poses_key: str) -> Iterator[tuple[Any, Pose]]:
    shapes, poses = (_listed(each.get(name), f"{_KEY}.{name}") for name in (key, poses_key))
    if poses and len(poses) != len(shapes):
        raise InputError(f"{_KEY}.{poses_key} has {len(poses)} for {len(shapes)}. Give one each.")
    for shape, pose in zip(shapes, poses or [None] * len(shapes), strict=True):
        yield section(shape, f"{_KEY}.{key}"), _pose(pose, f"{_KEY}.{poses_key}")


def _pose(given: Any, key: str) -> Pose:
    """Of a Pose or a Transform. MoveIt takes a quaternion of zeros for no turn."""
    if given is None:
        return IDENTITY
    place, turn = ("position", "orientation")
    if "translation" in section(given, key):
        place, turn = ("translation", "rotation")
    position_m = _numbers(given.get(place, [0, 0, 0]), f"{key}.{place}", 3)
    quat = _numbers(given.get(turn, [0, 0, 0, 1]), f"{key}.{turn}", 4)
    return Pose.from_quat(position_m.tolist(), quat.tolist() if quat.any() else [0, 0, 0, 1])


def _numbers(given: Any, key: str, count: int) -> Array:
    if isinstance(given, dict):
        given = [given.get(axis, 0) for axis in "xyzw"[:count]]
    if not isinstance(given, list) or len(given) != count:
        raise InputError(f"{key} is {given!r:.60}. Give {count} numbers.")
    return np.array([number(each, key) for each in given])


def _listed(given: Any, key: str) -> list[Any]:
    if not isinstance(given, list | None):
        raise InputError(f"{key} is {given!r:.60}. Write a list.")
    return given or []
