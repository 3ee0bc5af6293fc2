"""The twin's physics. It knows the profile and what perception reports, and nothing else."""

import mujoco
import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.twin.rope_belief import TABLE_FRICTION, believed_material, without_end_caps
from sim_bridge.world.cell import TIMESTEP_S, World
from sim_bridge.world.robot import open_position
from sim_bridge.world.rope import SEGMENTS, RopeMaterial
from twinloop_types import polyline
from twinloop_types.estimates import RopeEstimate
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose

_PARKING_M = 20.0
"""Until it is first seen, the rope lies this far away."""
_PULL_RAD_S = 60.0
"""The natural frequency of the springs that correct the rope."""
_PULL_REACH_M = 0.01
"""The springs saturate here, at about four times a segment's weight."""
_PULL_LIFE_S = 0.2
_DEEPER_M = 0.0003


class TwinModel:
    def __init__(self, profile: Profile) -> None:
        self._cell = cell = profile.cell
        self._material = RopeMaterial(
            length_m=cell.rope.length_m[1],
            diameter_m=cell.rope.diameter_m[1],
            modulus_pa=float(np.sqrt(np.prod(cell.rope.modulus_pa))),
            density_kg_m3=float(np.mean(cell.rope.density_kg_m3)),
        )
        self._world = World(
            profile,
            eyelet=(cell.eyelet.pose, cell.eyelet.nominal_radius_m) if cell.maybe_eyelet else None,
            rope=self._material,
            pad_friction=float(np.mean(cell.rope.pad_friction)),
            table_friction=TABLE_FRICTION,
        )
        self.robot = self._world.robot
        self.cell_from_eyelet = cell.eyelet.pose if cell.maybe_eyelet else None
        self._scratch = mujoco.MjData(self._world.model)
        geoms = np.arange(self._world.model.ngeom)
        self._is_rope = np.isin(geoms, geoms[self._world.rope.geoms])
        self._is_pad = np.isin(geoms, self.robot.pads)
        self._allowed_depth_m = 0.0
        self.reset(profile.arm.per_joint("home_rad"), open_position(profile))

    @property
    def healthy(self) -> bool:
        return self._world.healthy

    def reset(self, positions_rad: Array, finger_position: float) -> None:
        """Put the arm where the real one is, and forget the rope."""
        mujoco.mj_resetData(self._world.model, self._world.data)
        height_m = self._cell.table_height_m + self._material.diameter_m / 2
        self._world.rope.lay(np.array([[_PARKING_M, y, height_m] for y in (0.0, 1.0)]))
        self.robot.place(positions_rad, finger_position)
        self._setpoint_rad = positions_rad
        self._unspent_s = 0.0
        self._rope_known = False
        self._pull_left_s = 0.0
        self._pull_to_m: Array = np.zeros((SEGMENTS, 3))
        self._pulled: Array = np.zeros((SEGMENTS, 1))

    def put_arm_back(self, positions_rad: Array) -> None:
        """For a twin that has gone ahead alone, and is not to be followed."""
        self.robot.place(positions_rad, self.robot.finger_position)
        self._setpoint_rad = positions_rad

    def primitives(self) -> tuple[mujoco.MjModel, mujoco.MjData, range]:
        """For drawing: the model, its state, and every geom but the rope's."""
        return self._world.model, self._world.data, range(self._world.rope.geoms.start)

    def set_eyelet(self, cell_from_eyelet: Pose) -> None:
        if self._cell.maybe_eyelet:
            self.cell_from_eyelet = cell_from_eyelet
            eyelet = self._world.model.body("eyelet")
            eyelet.pos, eyelet.quat = cell_from_eyelet.position_m, cell_from_eyelet.quat_wxyz

    def advance(self, setpoint_rad: Array, finger_position: float, elapsed_s: float) -> None:
        self._unspent_s += elapsed_s
        steps = round(self._unspent_s / TIMESTEP_S)
        if steps <= 0:
            return
        self._unspent_s -= steps * TIMESTEP_S
        centres_m = self._world.rope.centres_m()
        for between_rad in np.linspace(self._setpoint_rad, setpoint_rad, steps + 1)[1:]:
            self.robot.drive(between_rad, finger_position)
            if self._pull_left_s > 0:
                centres_m = self._pull(centres_m)
            self._world.step()
        self._setpoint_rad = setpoint_rad

    def allow_path(self, poses_rad: list[Array]) -> None:
        """Raise if the robot would hit something on the way. It may back out of a contact."""
        model, scratch = self._world.model, self._scratch
        scratch.qpos[:] = self._world.data.qpos
        for index, pose_rad in enumerate(poses_rad):
            scratch.qpos[self.robot.qpos] = pose_rad
            mujoco.mj_kinematics(model, scratch)
            mujoco.mj_collision(model, scratch)
            depth_m, what = self._deepest_contact(scratch)
            if index == 0:
                self._allowed_depth_m = depth_m and depth_m + _DEEPER_M
            elif depth_m > self._allowed_depth_m:
                raise FaultError(FaultCode.WOULD_COLLIDE, f"that motion would bring {what}")

    def collision(self) -> str | None:
        depth_m, what = self._deepest_contact(self._world.data)
        return what if depth_m > self._allowed_depth_m else None

    def _deepest_contact(self, data: mujoco.MjData) -> tuple[float, str]:
        """Of the robot, with anything but the rope, or one pad with the other."""
        model, pairs = self._world.model, data.contact.geom
        counts = ~(self._is_rope[pairs].any(axis=1) | self._is_pad[pairs].all(axis=1))
        if not counts.any():
            return 0.0, ""
        deepest = np.flatnonzero(counts)[data.contact.dist[counts].argmin()]
        names = (
            model.geom(g).name or model.body(model.geom_bodyid[g]).name for g in pairs[deepest]
        )
        return max(-float(data.contact.dist[deepest]), 1e-9), " against ".join(names)

    def rope_points_m(self) -> Array:
        return self._world.rope.points_m() if self._rope_known else np.empty((0, 3))

    def sync_rope(self, estimate: RopeEstimate) -> None:
        self._material = believed_material(estimate, self._cell, self._material)
        points_m = without_end_caps(estimate.points_m, self._material.diameter_m)
        lying_m = self._cell.table_height_m + self._material.diameter_m / 2
        points_m[:, 2] = np.maximum(points_m[:, 2], lying_m)
        self._world.rope.resize(self._material)
        self._world.rope.lay(points_m)
        self._rope_known = True
        self.release_rope()

    def correct_rope(self, estimate: RopeEstimate) -> float:
        """Pull the rope towards where it was seen, and return how far off it is on average.

        The pull is a weak force, so it cannot drag the rope through the fixture or the fingers.
        When the twin's rope is caught where the real one is not, the error stays up until
        `sync_rope`.
        """
        if not (self._rope_known and estimate.found):
            return float("nan")
        centres_m = self._world.rope.centres_m()
        seen_m = without_end_caps(estimate.points_m, self._material.diameter_m)
        ends = polyline.spread(np.column_stack([seen_m, estimate.visible]), SEGMENTS + 1)
        middles = (ends[:-1] + ends[1:]) / 2
        # Perception may have taken the rope for a new one since, and started from its other end.
        middles = min(
            middles, middles[::-1], key=lambda m: float(np.square(m[:, :3] - centres_m).sum())
        )
        visible = middles[:, 3] > 0.5
        if not visible.any():
            return float("nan")
        self._pull_to_m, self._pulled = middles[:, :3], 1.0 * visible[:, None]
        self._pull_left_s = _PULL_LIFE_S
        return float(np.linalg.norm(self._pull_to_m - centres_m, axis=1)[visible].mean())

    def release_rope(self) -> None:
        self._pull_left_s = 0.0
        self._world.data.xfrc_applied[:] = 0

    def _pull(self, last_centres_m: Array) -> Array:
        rope = self._world.rope
        centres_m = rope.centres_m()
        stretch_m = (self._pull_to_m - centres_m).clip(-_PULL_REACH_M, _PULL_REACH_M)
        velocity_m_s = (centres_m - last_centres_m) / TIMESTEP_S
        acceleration_m_s2 = _PULL_RAD_S * (_PULL_RAD_S * stretch_m - 2 * velocity_m_s)
        masses_kg = self._pulled * (self._material.mass_kg / SEGMENTS)
        self._world.data.xfrc_applied[rope.bodies, :3] = masses_kg * acceleration_m_s2
        self._pull_left_s -= TIMESTEP_S
        if self._pull_left_s <= 0:
            self.release_rope()
        return centres_m
