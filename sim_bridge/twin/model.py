"""The twin's physics. It knows the profile and what perception reports, and nothing else."""

import math
from collections.abc import Iterable, Mapping, Sequence

import mujoco
import numpy as np

from hardware_profiles.entities import cell_entities
from hardware_profiles.mounting import local_pose
from hardware_profiles.schema import Profile
from sim_bridge.twin.clearances import Clearances
from sim_bridge.twin.contacts import Contacts
from sim_bridge.twin.entities import PARKING_M, TwinEntity, parked, undeclared
from sim_bridge.twin.rope_belief import TABLE_FRICTION, believed_material, without_end_caps
from sim_bridge.twin.table import FELT_M, TableBelief
from sim_bridge.world.anchor import Tie, tie, untie
from sim_bridge.world.calibrated_rope import calibrated, of_class
from sim_bridge.world.cell import TIMESTEP_S, World
from sim_bridge.world.health import overflow_as_warning
from sim_bridge.world.robot import open_position
from sim_bridge.world.rope import RopeMaterial
from twinloop_io.entities import unseen
from twinloop_types import polyline
from twinloop_types.entities import ANCHOR, TABLE, Entity, Poses, Told
from twinloop_types.estimates import RopeEstimate
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.motion import MOST_SEEN_M, Belief, LoadScene, SyncTable

_TIED_M = 0.03
_CLEAR_M, _APART_M, _PRESSED_M = 0.0001, 0.00002, 0.001
_PULL_RAD_S = 60.0
"""The natural frequency of the springs that correct the rope."""
_PULL_REACH_M = 0.01
"""The springs saturate here, at about four times a segment's weight."""
_PULL_LIFE_S = 0.2


class TwinModel:
    def __init__(self, profile: Profile) -> None:
        self._cell = cell = profile.cell
        largest = RopeMaterial(
            length_m=cell.rope.length_m[1],
            diameter_m=cell.rope.diameter_m[1],
            modulus_pa=float(np.sqrt(np.prod(cell.rope.modulus_pa))),
            density_kg_m3=float(np.mean(cell.rope.density_kg_m3)),
            stubbiest=cell.rope.diameter_m[1] / cell.rope.length_m[0],
        )
        self._material = of_class(cell.rope, largest)
        self._fitted = fitted = profile.calibration.rope
        if fitted:
            self._material = calibrated(self._material, fitted.best)
        self._profile, self._compiled = profile, self._material
        self._own = (*unseen(cell_entities(cell)), *undeclared())
        self.table = TableBelief(cell)
        self.told = Told(self._own)
        self._take(self.compile(()), "")
        self.reset(profile.arm.per_joint("home_rad"), open_position(profile))

    def compile(self, scene: Sequence[Entity]) -> World:
        """It changes nothing, so another thread may do it while the control loop runs."""
        cell, fitted, contact = self._cell, self._fitted, self._profile.calibration.contact
        return World(
            self._profile,
            {each.name: each for each in (*self._own, *scene)}.values(),  # As in `Told`.
            rope=self._compiled,
            # Softer than any tie of the class, so that only a sure overload is predicted.
            tie=Tie(parked(0).position_m, cell.anchor.stiffness_n_m[0] / 2)
            if cell.maybe_anchor
            else None,
            pad_friction=fitted.best["pad_friction"]
            if fitted
            else float(np.mean(cell.rope.pad_friction)),
            table_friction=TABLE_FRICTION,
            table_contact=contact.best if contact else None,
        )

    def load(self, scene: LoadScene, world: World) -> None:
        """With the world that was compiled for it. The arm stays as it is."""
        positions_rad, finger_position = self._setpoint_rad, self.robot.finger_position
        self.told.load(scene.entities)
        self._take(world, scene.digest)
        self.reset(positions_rad, finger_position)

    def _take(self, world: World, digest: str) -> None:
        self.world, self.robot, self.contacts = world, world.robot, Contacts(world)
        self.scene = digest
        self.entities = {
            name: TwinEntity(world, body, 2 + world.loose.index(body) if body in world.loose else 0)
            for name, body in world.bodies.items()
        }
        self._stand(self.entities)
        self._scratch = mujoco.MjData(world.model)
        self._base = world.model.body(world.robot.root)
        self._mounted = local_pose(self._base)
        self._mount()

    def fingers_apart_m(self, position: float, other: float) -> float:
        """How much the gap differs between two of their positions. NaN if either is."""
        gripper = self._profile.maybe_gripper
        return abs(gripper.gap_m(position) - gripper.gap_m(other)) if gripper else math.nan

    def clearances(self, but: tuple[str, ...] = ()) -> Clearances:
        return Clearances(self.world, self._scratch, but)

    def feel_table(self, positions_rad: Array) -> None:
        """The robot has met it in this pose."""
        clear_m = (gaps := self.clearances()).over_table_m(positions_rad)
        self.table.find(gaps.tool_m, clear_m)
        self._remount()

    def give_way(self, surface: str, normal: Array, depth_m: float) -> None:
        """The robot is so deep in that entity or the table, which must then be further off."""
        depth_m += _APART_M
        if surface == TABLE:
            self.table.find(self.robot.cell_from_tool.position_m, -depth_m, _PRESSED_M)
            self._remount()
        else:
            self.entities[surface].place(self.world.bodies[surface].pose.shifted(-depth_m * normal))

    def sync_table(self, seen: SyncTable) -> None:
        tool_m = self.robot.cell_from_tool.position_m
        if not (abs(seen.higher_m) <= MOST_SEEN_M and seen.doubt_m >= FELT_M):
            message = f"a table is seen at most {MOST_SEEN_M:g} m off, and no surer than it is felt"
            raise FaultError(FaultCode.BAD_GOAL, message)
        self.table.find(tool_m, seen.higher_m, seen.doubt_m)
        self._remount()

    def forget_touch(self, positions_rad: Array, *, probed: bool = False) -> None:
        """If the robot has `probed` to this pose and felt nothing, the table is lower still."""
        clear_m = self.clearances().over_table_m(positions_rad) - _CLEAR_M
        self.table.forget(clear_m if probed else max(clear_m, 0.0))
        self._remount()

    def _mount(self) -> None:
        pose = self.table.correction @ self._mounted
        self._base.pos, self._base.quat = pose.position_m, pose.quat_wxyz

    def _remount(self) -> None:
        """What the fingers hold goes with them."""
        held, before_m = self.world.held(), self._base.pos.copy()
        self._mount()
        for body in held:
            body.place(body.pose.shifted(self._base.pos - before_m))
        with overflow_as_warning(self.world.data):
            mujoco.mj_forward(self.world.model, self.world.data)

    @property
    def healthy(self) -> bool:
        return self.world.healthy

    def reset(self, positions_rad: Array, finger_position: float) -> None:
        """Put the arm where the real one is, and forget all that is loose."""
        mujoco.mj_resetData(self.world.model, self.world.data)
        self.world.set_aside(self.world.rope.bodies, True)
        self.world.rope.lay(parked(1).apply(np.array([[0, 0, 0], [1.0, 0, 0]])))
        self._tie(None)
        for body in self.world.loose:
            self.entities[body.entity.name].place(None)
        self.robot.place(positions_rad, finger_position)
        self._setpoint_rad = positions_rad
        self._unspent_s = 0.0
        self.rope_known = False
        self._pull_left_s = 0.0
        self._pull_to_m: Array = np.zeros((self._material.segments, 3))
        self._pulled: Array = np.zeros((self._material.segments, 1))

    @property
    def holds_part(self) -> bool:
        return self.healthy and bool(self.world.held())

    def reset_holding(self, positions_rad: Array) -> None:
        """What the fingers hold goes with them, so that later motions are checked for it too."""
        tool_from_cell = self.robot.cell_from_tool.inverse()
        held = {body.entity.name: tool_from_cell @ body.pose for body in self.world.held()}
        self.reset(positions_rad, self.robot.finger_position)
        tool = self.robot.cell_from_tool
        self.synchronize([Belief(name, tool @ pose) for name, pose in held.items()])

    def put_arm_back(self, positions_rad: Array) -> None:
        """For a twin that has gone ahead alone, and is not to be followed."""
        self.robot.place(positions_rad, self.robot.finger_position)
        self._setpoint_rad = positions_rad

    def pose_holding(self, positions_rad: Array, held: Mapping[str, Pose]) -> None:
        """At rest, with these entities where they are in the tool's frame."""
        self.world.data.qpos[self.robot.qpos] = positions_rad
        mujoco.mj_kinematics(self.world.model, self.world.data)
        for name, tool_from_part in held.items():
            self.world.bodies[name].place(self.robot.cell_from_tool @ tool_from_part)
        self.robot.place(positions_rad)
        self._setpoint_rad = positions_rad

    def primitives(self) -> tuple[mujoco.MjModel, mujoco.MjData, list[int]]:
        """For drawing: the model, its state, and every geom that is in use but the rope's."""
        model, data = self.world.model, self.world.data
        shown = np.linalg.norm(data.geom_xpos, axis=1) < PARKING_M / 2
        shown[self.world.rope.geoms] = False
        return model, data, np.flatnonzero(shown).tolist()

    def tell(self, poses: Poses) -> None:
        """Of fixtures. A loose part may have moved since, so a step must synchronize it."""
        self.told.tell(poses)
        self._stand(poses.keys() & self.entities.keys())

    def _stand(self, names: Iterable[str]) -> None:
        for name in names:
            if self.told.entities[name].fixed:
                self.entities[name].place(self.told.pose(name))

    @property
    def anchor_m(self) -> Array | None:
        return pose.position_m if (pose := self.told.pose(ANCHOR)) else None

    def advance(self, setpoint_rad: Array, finger_position: float, elapsed_s: float) -> None:
        self._unspent_s += elapsed_s
        steps = round(self._unspent_s / TIMESTEP_S)
        if steps <= 0:
            return
        self._unspent_s -= steps * TIMESTEP_S
        centres_m = self.world.rope.centres_m()
        for between_rad in np.linspace(self._setpoint_rad, setpoint_rad, steps + 1)[1:]:
            self.robot.drive(between_rad, finger_position)
            if self._pull_left_s > 0:
                centres_m = self._pull(centres_m)
            self.world.step()
        self._setpoint_rad = setpoint_rad

    def synchronize(self, beliefs: Sequence[Belief]) -> None:
        for belief in beliefs:
            if belief.name not in self.entities:
                message = f"neither the profile nor the scene has an entity {belief.name!r:.60}"
                raise FaultError(FaultCode.BAD_GOAL, message)
            self.entities[belief.name].check(belief)
        for belief in beliefs:
            self.entities[belief.name].believe(belief)
            if belief.pose:
                with overflow_as_warning(self.world.data):
                    mujoco.mj_forward(self.world.model, self.world.data)

    def rope_points_m(self) -> Array:
        return self.world.rope.points_m() if self.rope_known else np.empty((0, 3))

    def sync_rope(self, estimate: RopeEstimate) -> None:
        self._material = believed_material(estimate, self._cell, self._material, self._fitted)
        points_m = without_end_caps(estimate.points_m, self._material.diameter_m)
        lying_m = self._cell.table_height_m + self._material.diameter_m / 2
        points_m[:, 2] = np.maximum(points_m[:, 2], lying_m)
        anchor_m, tied = self.anchor_m, False
        if anchor_m is not None:
            points_m = min(points_m, points_m[::-1], key=lambda each: math.dist(each[-1], anchor_m))
            tied = math.dist(points_m[-1], anchor_m) < _TIED_M
        self.world.rope.resize(self._material)
        self.world.set_aside(self.world.rope.bodies, False)
        self.world.rope.lay(points_m)
        self._tie(self.world.rope.points_m()[-1] if tied else None)
        self.rope_known = True
        self.release_rope()

    @property
    def max_tension_n(self) -> float:
        return (self._cell.anchor if self._tied else self._cell.rope).max_tension_n

    def _tie(self, place_m: Array | None) -> None:
        world, self._tied = self.world, place_m is not None
        if place_m is not None:
            tie(world.model, world.data, place_m, world.rope.segment_m)
        elif self._cell.maybe_anchor:
            untie(world.model, world.data)

    def correct_rope(self, estimate: RopeEstimate) -> float:
        """Pull the rope towards where it was seen, and return how far off it is on average.

        The pull is a weak force, so it cannot drag the rope through the fixture or the fingers.
        When the twin's rope is caught where the real one is not, the error stays up until
        `sync_rope`.
        """
        if not (self.rope_known and estimate.found):
            return float("nan")
        centres_m = self.world.rope.centres_m()
        seen_m = without_end_caps(estimate.points_m, self._material.diameter_m)
        ends = polyline.spread(
            np.column_stack([seen_m, estimate.visible]), self._material.segments + 1
        )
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
        self.world.data.xfrc_applied[:] = 0

    def _pull(self, last_centres_m: Array) -> Array:
        rope = self.world.rope
        centres_m = rope.centres_m()
        stretch_m = (self._pull_to_m - centres_m).clip(-_PULL_REACH_M, _PULL_REACH_M)
        velocity_m_s = (centres_m - last_centres_m) / TIMESTEP_S
        acceleration_m_s2 = _PULL_RAD_S * (_PULL_RAD_S * stretch_m - 2 * velocity_m_s)
        masses_kg = self._pulled * (self._material.mass_kg / self._material.segments)
        self.world.data.xfrc_applied[rope.bodies, :3] = masses_kg * acceleration_m_s2
        self._pull_left_s -= TIMESTEP_S
        if self._pull_left_s <= 0:
            self.release_rope()
        return centres_m
