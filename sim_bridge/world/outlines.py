"""A cell as plain lists for a web page to draw: capsules and convex solids, each on a body."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import mujoco
import numpy as np
from scipy.spatial import ConvexHull, QhullError

from hardware_profiles.bodies import add_entity
from hardware_profiles.mounting import follow_couplings, mounted_spec
from hardware_profiles.schema import Cell, Profile
from hardware_profiles.schema.cell import EQUIPMENT
from sim_bridge.world.cell import add_table
from twinloop_io.entities import unseen
from twinloop_types.entities import ANCHOR, Entity, Sighting
from twinloop_types.geometry import Array, Pose
from twinloop_types.shapes import Shape, Solid

Outline = dict[str, Any]

_GEOM = mujoco.mjtGeom
_SIDES, _MESH_POINTS = 16, 60
_CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
_BOX_FACES = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
_SWIVEL: dict[str, Any] = {
    "shape": Shape((Solid(kind="cylinder", size_m=np.array([0.01, 0.001, 0])),)),
    "rgb": (0.2, 0.22, 0.25),
}
SIGHTED_RGB = (0.2, 0.42, 0.72)


def listed(values: Any, decimals: int = 4) -> Any:
    """For JSON: a tenth of a millimetre, and null for what is not finite."""
    rounded = np.round(np.asarray(values, float), decimals)
    return np.where(np.isfinite(rounded), rounded, None).tolist()  # type: ignore[call-overload]


def pose_row(pose: Pose) -> list[float]:
    return listed([*pose.position_m, *pose.quat_wxyz])


class RobotOutline:
    def __init__(self, profile: Profile) -> None:
        self._profile, self._model = profile, mounted_spec(profile).compile()
        self._data = mujoco.MjData(self._model)
        self._joints = [self._model.joint(name).qposadr[0] for name in profile.arm.names]
        self._bodies = sorted(set(self._model.geom_bodyid.tolist()))
        self.solids = [
            _solid(self._model, geom, self._model.geom_pos[geom], self._model.geom_quat[geom])
            | {"body": self._bodies.index(self._model.geom_bodyid[geom])}
            for geom in range(self._model.ngeom)
            if _GEOM(self._model.geom_type[geom]) != _GEOM.mjGEOM_PLANE
        ]

    def poses(self, joints_rad: Array, gap_m: float) -> list[list[float]]:
        """For each body: x, y, z, then a quaternion with w first. An unknown gap is drawn open."""
        self._data.qpos[self._joints] = np.nan_to_num(joints_rad)
        if gripper := self._profile.maybe_gripper:
            position = gripper.position(gap_m if np.isfinite(gap_m) else gripper.max_gap_m)
            self._data.joint(gripper.joint).qpos = position
        follow_couplings(self._model, self._data)
        mujoco.mj_kinematics(self._model, self._data)
        return listed(np.hstack([self._data.xpos, self._data.xquat])[self._bodies])


def scenery(cell: Cell, fixtures: Iterable[Entity]) -> dict[str, Any]:
    """What stands still: the `table`, the `work` area on it, and `solids` in the cell's frame."""
    spec = mujoco.MjSpec()
    add_table(spec, cell, 1.0)
    for entity in unseen(fixtures):
        add_entity(spec, replace(entity, **_SWIVEL) if entity.name == ANCHOR else entity)
    table = spec.geom("table")
    return {
        "table": {
            "x": listed(table.pos[0] + np.array([-1, 1]) * table.size[0]),
            "y": listed(table.pos[1] + np.array([-1, 1]) * table.size[1]),
            "z": cell.table_height_m,
        },
        "work": {"x": list(cell.work_x_m), "y": list(cell.work_y_m)},
        "solids": _placed(spec),
    }


def entity_solids(entities: Iterable[Entity]) -> list[Outline]:
    """Where they stand. A concave shape is drawn as its convex pieces."""
    spec = mujoco.MjSpec()
    for number, entity in enumerate(unseen(entities)):
        add_entity(spec, replace(entity, name=str(number), fixed=True))
    return _placed(spec)


def sighted(seen: Sighting, known: Mapping[str, Entity]) -> Entity | None:
    """The entity of that name, or else one of that kind and size."""
    if seen.name in known:
        return known[seen.name].at(seen.pose)
    shapes = (kind.shape(seen.name, seen.size_m) for kind in EQUIPMENT.values())
    shape = next(filter(None, shapes), None)
    return Entity(name=seen.name, shape=shape, pose=seen.pose, rgb=SIGHTED_RGB) if shape else None


def _placed(spec: mujoco.MjSpec) -> list[Outline]:
    data = mujoco.MjData(model := spec.compile())
    mujoco.mj_kinematics(model, data)
    return [
        _solid(
            model,
            geom,
            data.geom_xpos[geom],
            Pose(np.zeros(3), data.geom_xmat[geom].reshape(3, 3)).quat_wxyz,
        )
        for geom in range(model.ngeom)
        if _GEOM(model.geom_type[geom]) != _GEOM.mjGEOM_PLANE
    ]


def _solid(model: mujoco.MjModel, geom: int, position_m: Any, quat_wxyz: Any) -> Outline:
    pose = Pose.from_wxyz(position_m, quat_wxyz)
    kind, size_m, material = (
        _GEOM(model.geom_type[geom]),
        model.geom_size[geom],
        model.geom_matid[geom],
    )
    rgba = model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom]
    color = {"rgb": np.rint(255 * rgba[:3]).astype(int).tolist()}
    if kind in (_GEOM.mjGEOM_CAPSULE, _GEOM.mjGEOM_SPHERE):
        half_m = size_m[1] * (kind == _GEOM.mjGEOM_CAPSULE)
        ends_m = pose.apply(np.array([[0, 0, -half_m], [0, 0, half_m]]))
        return color | {"points": listed(ends_m), "radius": listed(size_m[0])}
    points_m, faces = _polyhedron(model, geom)
    return color | {"points": listed(pose.apply(points_m)), "faces": faces}


def _polyhedron(model: mujoco.MjModel, geom: int) -> tuple[Array, Sequence[list[int]]]:
    """Faces run anticlockwise, seen from outside. A mesh is drawn as a coarse hull."""
    kind, size_m = _GEOM(model.geom_type[geom]), model.geom_size[geom]
    if kind == _GEOM.mjGEOM_CYLINDER:
        angles_rad, ring = np.arange(_SIDES) * 2 * np.pi / _SIDES, [*range(_SIDES)]
        points = [(np.cos(a), np.sin(a), z) for z in (-1, 1) for a in angles_rad]
        sides = [[i, (i + 1) % _SIDES, (i + 1) % _SIDES + _SIDES, i + _SIDES] for i in ring]
        return points * size_m[[0, 0, 1]], [*sides, ring[::-1], [i + _SIDES for i in ring]]
    if kind == _GEOM.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        vertices_m = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        ways = np.random.default_rng(0).normal(size=(3, _MESH_POINTS))
        points_m = vertices_m[np.unique((vertices_m @ ways).argmax(axis=0))].astype(float)
        try:
            hull = ConvexHull(points_m)
        except QhullError:
            pass  # A flat mesh, which its box stands for.
        else:
            first, second, third = points_m[hull.simplices].transpose(1, 0, 2)
            outwards = (np.cross(second - first, third - first) * hull.equations[:, :3]).sum(
                axis=1
            ) > 0
            return points_m, np.where(
                outwards[:, None], hull.simplices, hull.simplices[:, ::-1]
            ).tolist()
    centre_m, halves_m = model.geom_aabb[geom].reshape(2, 3)
    return centre_m + _CORNERS * halves_m, _BOX_FACES
