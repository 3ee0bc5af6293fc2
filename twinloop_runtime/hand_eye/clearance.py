"""What the twin does not know of a calibration's motions: the board, and the room to leave.

An uncalibrated camera cannot look for obstacles, so the hand stays high over the table. The twin
still checks every motion.
"""

import mujoco
import numpy as np

from hardware_profiles.board import PlacedBoard
from hardware_profiles.bodies import BOARD, add_entity, board_body, body_name
from hardware_profiles.mounting import follow_couplings, last_link, mounted_spec
from hardware_profiles.schema import Profile
from sim_bridge.planning.paths import sweep
from sim_bridge.world.convex_boxes import add_spare_cubes, make_convex
from skill_executor.context import Context
from twinloop_types.geometry import Array

OVER_TABLE_M = 0.15
_FROM_CAMERA_M, _FROM_FIXTURE_M, _AROUND_BOARD_M = 0.15, 0.02, 0.02
_WRIST_JOINTS = 3
_MEETS_CELL, _MEETS_ARM = 1, 2


class Clearance:
    def __init__(
        self, context: Context, cameras_m: dict[str, Array], board: PlacedBoard | None = None
    ) -> None:
        """`cameras_m` are the places of the fixed cameras."""
        profile, box = context.profile, mujoco.mjtGeom.mjGEOM_BOX
        spec = _robot(profile)
        if board and board.on_tool:
            halves_m = np.append(board.board.halves_m, 0) + _AROUND_BOARD_M
            board_body(spec, board, profile.arm.tool_site).add_geom(
                type=box, size=halves_m, mass=0, contype=_MEETS_CELL | _MEETS_ARM, conaffinity=0
            )
        robots = len(spec.worldbody.bodies)
        for fixture in context.told.fixtures:
            add_entity(spec, fixture)
        for body in spec.worldbody.bodies[robots:]:
            for geom in body.geoms:
                geom.margin = _FROM_FIXTURE_M
        floor_m = [0, 0, profile.cell.table_height_m + OVER_TABLE_M]
        floor = spec.worldbody.add_body(name=f"lowest {OVER_TABLE_M:g} m over the table")
        floor.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, pos=floor_m, size=[0, 0, 1], contype=0)
        for name, place_m in cameras_m.items():
            near = spec.worldbody.add_body(name=f"room around the camera {name}", pos=place_m)
            near.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[_FROM_CAMERA_M, 0, 0], contype=0)
        add_spare_cubes(spec)
        self._model = model = spec.compile()
        make_convex(model, (model.geom_contype > 0) & (model.body_weldid[model.geom_bodyid] > 0))
        self._data = mujoco.MjData(model)
        self._qpos = [model.joint(name).qposadr[0] for name in profile.arm.names]
        if gripper := profile.maybe_gripper:
            self._data.joint(gripper.joint).qpos = gripper.position(context.twin.gap_m)
        follow_couplings(model, self._data)

    def hindrance(self, start_rad: Array, end_rad: Array) -> str:
        """What would come too near to what, on a straight line in the joints. Empty if nothing."""
        model, data = self._model, self._data
        for joints_rad in sweep([start_rad, end_rad]):
            data.qpos[self._qpos] = joints_rad
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            if data.ncon:
                moving, met = sorted(data.contact.geom[0], key=lambda g: -model.geom_contype[g])
                what = BOARD if body_name(model, moving) == BOARD else "hand"
                return f"the {what} and the {body_name(model, met) or 'robot'}"
        return ""


def _robot(profile: Profile) -> mujoco.MjSpec:
    """Whose wrist and hand meet only the cell, and whose arm meets only the board."""
    spec = mounted_spec(profile)
    model = spec.compile()
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_FILTERPARENT
    for pair in spec.pairs:
        spec.delete(pair)
    wrist = model.joint(profile.arm.names[-_WRIST_JOINTS:][0]).bodyid[0]
    carries = np.eye(model.nbody, dtype=bool)
    for body in range(1, model.nbody):
        carries[body] |= carries[model.body_parentid[body]]
    for geom in spec.geoms:
        solid, by = bool(geom.contype or geom.conaffinity), carries[geom.parent.id]
        geom.contype = _MEETS_CELL * int(solid and by[wrist])
        geom.conaffinity = _MEETS_ARM * int(solid and not by[last_link(profile, model)])
    return spec
