"""Single frames of parts on the table, through the plant's camera, with their true poses.

MuJoCo casts the rays and drops the parts, so neither shares any code with the finder.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import mujoco
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from hardware_profiles.bodies import add_marker
from hardware_profiles.mounting import follow_couplings, mounted_spec
from hardware_profiles.schema import Profile
from hardware_profiles.shapes.loading import mesh_shape
from hardware_profiles.shapes.primitives import box_shape, cylinder_shape
from hardware_profiles.shapes.visible import surface_of
from perception_bridge.arm import ArmShape
from sim_bridge.plant.camera_artefacts import ColorArtefacts, DepthArtefacts
from sim_bridge.world.cell import add_table
from sim_bridge.world.raycast import RayCaster
from twinloop_types.entities import Entity
from twinloop_types.geometry import Array, Pose, unit
from twinloop_types.images import RgbdFrame
from twinloop_types.shapes import Shape

GAP_M = 0.08
SEAT = Pose(np.array([0.0, 0.0, 0.004]), np.eye(3))
_AWAY = Pose(np.array([0.0, 0.0, -1.0]), np.eye(3))
_BLOCKS_MM = {
    "bracket": [(-30, 30, -15, 15, 0, 6), (-30, -24, -15, 15, 0, 32)],
    "nest": [
        (-38, 38, -23, 23, 0, 4),
        *[(x, x + 6, -23, 23, 0, 16) for x in (-38, 32)],
        *[(-38, 38, y, y + 6, 0, 16) for y in (-23, 17)],
    ],
    "tile": [(-30, 30, -15, 15, 0, 5)],
    "tee": [(100, 170, 40, 55, 0, 15), (128, 143, 55, 90, 0, 15)],
    "shim": [(0, 50, 0, 12, 0, 3), (0, 12, 0, 35, 0, 3)],
    "keyed block": [(0, 50, 0, 30, 0, 14), (8, 50, 0, 30, 0, 20), (0, 50, 8, 30, 0, 20)],
    "channel": [(0, 60, 0, 30, 0, 2), (0, 60, 0, 2, 0, 20), (0, 60, 28, 30, 0, 20)],
}
_REVOLVED_MM = {
    "bush": ([(6, 0), (20, 0), (20, 5), (11, 5), (11, 30), (6, 30), (6, 0)], 48),
    "nut": ([(8, 0), (17, 0), (17, 12), (8, 12), (8, 0)], 6),
}
OWN = (*_BLOCKS_MM, *_REVOLVED_MM, "box", "peg")


@cache
def own_part(name: str) -> Entity:
    if name in ("box", "peg"):
        shape = box_shape([0.05, 0.035, 0.025]) if name == "box" else cylinder_shape(0.016, 0.05)
        return Entity(name=name, shape=shape)
    if name in _REVOLVED_MM:
        outline_mm, sides = _REVOLVED_MM[name]
        return _part(name, trimesh.creation.revolve(outline_mm, sections=sides))
    part = block_part(name, _BLOCKS_MM[name])
    return replace(part, fixed=True, frames={"seat": SEAT}) if name == "nest" else part


def block_part(name: str, boxes_mm: Sequence[Sequence[int]]) -> Entity:
    """The union of boxes, each given by its least and greatest x, then y, then z."""
    return _part(name, _union(np.reshape(boxes_mm, (-1, 3, 2))))


def _part(name: str, mesh: trimesh.Trimesh) -> Entity:
    return Entity(name=name, shape=mesh_shape(f"{name}.stl", mesh.export(file_type="stl"), "mm"))


def mesh_part(path: Path, unit_name: str) -> Entity:
    return Entity(name=path.stem, shape=mesh_shape(path.name, path.read_bytes(), unit_name))


def _union(boxes: np.ndarray) -> trimesh.Trimesh:
    """The outer faces of the cells into which the boxes' own planes cut them."""
    cuts = [np.unique(boxes[:, axis]) for axis in range(3)]
    triangles = []
    for cell in np.ndindex(*(len(each) - 1 for each in cuts)):
        box = trimesh.creation.box(
            bounds=np.array([c[i : i + 2] for c, i in zip(cuts, cell, strict=True)]).T
        )
        for step in (-0.01, 0.01):
            at = (box.triangles_center + step * box.face_normals)[:, None]
            inside = ((at > boxes[..., 0]) & (at < boxes[..., 1])).all(axis=2).any(axis=1)
            if step < 0 and not inside.all():
                break
        else:
            triangles += list(box.triangles[~inside])
    return trimesh.Trimesh(**trimesh.triangles.to_kwargs(np.array(triangles)))


def _add(spec: mujoco.MjSpec, name: str, shape: Shape) -> mujoco.MjsBody:
    surface = surface_of(shape)
    mesh = spec.add_mesh(
        name=name, uservert=surface.vertices_m.ravel(), userface=surface.faces.ravel()
    )
    mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_LEGACY
    body = spec.worldbody.add_body(name=name)
    body.add_freejoint(name=name)
    body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name, condim=6, friction=[1, 0.005, 0.0005]
    )
    return body


@cache
def resting(shape: Shape, drop: int) -> Pose:
    """Over the origin, on z = 0. Drop 0 starts with z up, and the others at random."""
    spec = mujoco.MjSpec()
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[1, 1, 1])
    _add(spec, "part", shape)
    data = mujoco.MjData(model := spec.compile())
    turn = Rotation.random(random_state=drop) if drop else Rotation.identity()
    vertices_m = surface_of(shape).vertices_m
    data.qpos[2:] = -turn.apply(vertices_m)[:, 2].min(), *np.roll(turn.as_quat(), 1)
    mujoco.mj_step(model, data, 1000)
    pose = Pose.from_wxyz([0, 0, 0], data.qpos[3:])
    low_m, high_m = (each(pose.apply(vertices_m), axis=0) for each in (np.min, np.max))
    return pose.shifted(-np.append((low_m + high_m)[:2] / 2, low_m[2]))


def off_by(random: np.random.Generator, shift_m: float, turn_rad: float) -> Pose:
    turn = Rotation.from_rotvec(unit(random.normal(size=3)) * turn_rad)
    return Pose(unit(random.normal(size=3)) * shift_m, turn.as_matrix())


class Stage:
    """A cell whose camera is truly where `profile` declares it."""

    def __init__(self, profile: Profile, entities: Sequence[Entity]) -> None:
        self.profile, self.camera = profile, profile.camera.optical_pose.pose
        self._names = [each.name for each in entities]
        spec = mounted_spec(profile)
        add_table(spec, profile.cell, 1.0)
        for entity in entities:
            body = _add(spec, entity.name, entity.shape)
            for marker in entity.markers:
                add_marker(body, marker, marker.pose)
        self._data = mujoco.MjData(model := spec.compile())
        mujoco.mj_kinematics(model, self._data)
        self._model = model
        self._caster = RayCaster(model, self._data, self.camera, profile.camera.intrinsics)
        random = np.random.default_rng(0)
        self._color = ColorArtefacts(profile.camera, random, random)
        self._depth = DepthArtefacts(profile.camera, random, random)
        self._random = random

    def arm(self, joints_rad: Array | None = None) -> ArmShape:
        """As perception takes it to be: at home, unless it is given joints."""
        arm, home_rad = ArmShape(self.profile), self.profile.arm.per_joint("home_rad")
        arm.place(home_rad if joints_rad is None else joints_rad, GAP_M)
        return arm

    def frames(
        self, poses: Mapping[str, Pose], seed: int, count: int, joints_rad: Array | None = None
    ) -> list[RgbdFrame]:
        """Whatever has no pose is put away. The arm is at home unless it is given joints."""
        arm, data, gripper = self.profile.arm, self._data, self.profile.gripper
        self._random.bit_generator.state = np.random.default_rng(seed).bit_generator.state
        for name in self._names:
            pose = poses.get(name, _AWAY)
            data.joint(name).qpos = [*pose.position_m, *pose.quat_wxyz]
        joints_rad = arm.per_joint("home_rad") if joints_rad is None else joints_rad
        for name, angle_rad in zip(arm.names, joints_rad, strict=True):
            data.joint(name).qpos = angle_rad
        data.joint(gripper.joint).qpos = gripper.position(GAP_M)
        follow_couplings(self._model, data)
        mujoco.mj_kinematics(self._model, data)
        rgb, depth_m = self._caster.render()
        rgb, lens = self._color.apply(rgb), self.profile.camera.intrinsics
        return [RgbdFrame(0.0, rgb, self._depth.apply(depth_m.copy()), lens) for _ in range(count)]
