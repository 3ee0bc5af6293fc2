"""The twin's physics. It knows the profile and what perception reports, and nothing else."""

import math

import mujoco
import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.twin.contacts import Contacts
from sim_bridge.twin.item import CUBE_FRICTION, TwinItem, largest_item
from sim_bridge.twin.rope_belief import TABLE_FRICTION, believed_material, without_end_caps
from sim_bridge.world.anchor import tie, untie
from sim_bridge.world.calibrated_rope import calibrated
from sim_bridge.world.cell import TIMESTEP_S, World
from sim_bridge.world.robot import open_position
from sim_bridge.world.rope import SEGMENTS, RopeMaterial
from twinloop_types import polyline
from twinloop_types.estimates import RopeEstimate
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.layout import Item, Layout

_PARKING_M = 20.0
"""What has not been seen, or is put away, waits this far off."""
_TIED_M = 0.03
_PULL_RAD_S = 60.0
"""The natural frequency of the springs that correct the rope."""
_PULL_REACH_M = 0.01
"""The springs saturate here, at about four times a segment's weight."""
_PULL_LIFE_S = 0.2


class TwinModel:
    def __init__(self, profile: Profile) -> None:
        self._cell = cell = profile.cell
        self._material = RopeMaterial(
            length_m=cell.rope.length_m[1],
            diameter_m=cell.rope.diameter_m[1],
            modulus_pa=float(np.sqrt(np.prod(cell.rope.modulus_pa))),
            density_kg_m3=float(np.mean(cell.rope.density_kg_m3)),
        )
        self._fitted = fitted = profile.calibration.rope
        if fitted:
            self._material = calibrated(self._material, fitted.best)
        items, away = cell.maybe_items, _parked(0)
        self.world = World(
            profile,
            eyelet=(cell.eyelet.pose, cell.eyelet.nominal_radius_m) if cell.maybe_eyelet else None,
            rope=self._material,
            pad_friction=fitted.best["pad_friction"]
            if fitted
            else float(np.mean(cell.rope.pad_friction)),
            table_friction=TABLE_FRICTION,
            clips=[away] * cell.clips.count if cell.maybe_clips else (),
            # Softer than any tie of the class, so that only a sure overload is predicted.
            anchor=(away.position_m, cell.anchor.stiffness_n_m[0] / 2)
            if cell.maybe_anchor
            else None,
            item=largest_item(items) if items else None,
            item_contact=contact.best if (contact := profile.calibration.contact) else None,
            struck=(*largest_item(items), CUBE_FRICTION) if items else None,
        )
        self.robot = self.world.robot
        self.item, self._struck = (
            body and TwinItem(self.world, body) for body in (self.world.item, self.world.struck)
        )
        self.contacts = Contacts(self.world)
        self.cell_from_eyelet = cell.eyelet.pose if cell.maybe_eyelet else None
        self.set_layout(cell.layout)
        self.reset(profile.arm.per_joint("home_rad"), open_position(profile))

    @property
    def healthy(self) -> bool:
        return self.world.healthy

    def reset(self, positions_rad: Array, finger_position: float) -> None:
        """Put the arm where the real one is, and forget the rope and the items."""
        mujoco.mj_resetData(self.world.model, self.world.data)
        self.world.set_aside(self.world.rope.bodies, True)
        self.world.rope.lay(_parked(1).apply(np.array([[0, 0, 0], [1.0, 0, 0]])))
        self._tie(None)
        if self.item and self._struck:
            self.item.forget(_parked(2))
            self._struck.forget(_parked(3))
        self.robot.place(positions_rad, finger_position)
        self._setpoint_rad = positions_rad
        self._unspent_s = 0.0
        self.rope_known = False
        self._pull_left_s = 0.0
        self._pull_to_m: Array = np.zeros((SEGMENTS, 3))
        self._pulled: Array = np.zeros((SEGMENTS, 1))

    @property
    def holds_item(self) -> bool:
        touching = set(self.world.geoms_on_item().tolist())
        return self.healthy and bool(self.robot.pads) and set(self.robot.pads) <= touching

    def reset_with_item(self, positions_rad: Array) -> None:
        """What the fingers hold goes with them, so that later motions are checked for it too."""
        assert self.item
        assert self.world.item
        tool_from_item = self.robot.cell_from_tool.inverse() @ self.world.item.pose
        self.reset(positions_rad, self.robot.finger_position)
        self.item.bring_back(self.robot.cell_from_tool @ tool_from_item)

    def put_arm_back(self, positions_rad: Array) -> None:
        """For a twin that has gone ahead alone, and is not to be followed."""
        self.robot.place(positions_rad, self.robot.finger_position)
        self._setpoint_rad = positions_rad

    def primitives(self) -> tuple[mujoco.MjModel, mujoco.MjData, list[int]]:
        """For drawing: the model, its state, and every geom that is in use but the rope's."""
        model, data = self.world.model, self.world.data
        shown = np.linalg.norm(data.geom_xpos, axis=1) < _PARKING_M / 2
        shown[self.world.rope.geoms] = False
        return model, data, np.flatnonzero(shown).tolist()

    def set_layout(self, layout: Layout) -> None:
        """Raises ValueError for a fixture that the profile does not declare."""
        self._cell.check_layout(layout)
        self._layout = layout
        for index in range(self._cell.clips.count if self._cell.maybe_clips else 0):
            pose = layout.clips[index] if index < len(layout.clips) else _parked(0)
            clip = self.world.model.body(f"clip {index + 1}")
            clip.pos, clip.quat = pose.position_m, pose.quat_wxyz

    @property
    def anchor_m(self) -> Array | None:
        return self._layout.anchor_m

    def set_eyelet(self, cell_from_eyelet: Pose) -> None:
        if self._cell.maybe_eyelet:
            self.cell_from_eyelet = cell_from_eyelet
            eyelet = self.world.model.body("eyelet")
            eyelet.pos, eyelet.quat = cell_from_eyelet.position_m, cell_from_eyelet.quat_wxyz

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

    def sync_items(self, item: Item, struck: Item | None) -> None:
        if not (self.item and self._struck):
            raise FaultError(FaultCode.BAD_GOAL, "the profile has no cell.items")
        self.item.check(item)
        if struck:
            self._struck.synchronize(struck, to_push=True)
        else:
            self._struck.forget(_parked(3))
        self.item.synchronize(item, to_push=bool(struck))

    @property
    def has_struck(self) -> bool:
        struck = self.world.struck
        return bool(struck and self.world.model.body_contype[struck.body])

    def rope_points_m(self) -> Array:
        return self.world.rope.points_m() if self.rope_known else np.empty((0, 3))

    def sync_rope(self, estimate: RopeEstimate) -> None:
        self._material = believed_material(estimate, self._cell, self._material, self._fitted)
        points_m = without_end_caps(estimate.points_m, self._material.diameter_m)
        lying_m = self._cell.table_height_m + self._material.diameter_m / 2
        points_m[:, 2] = np.maximum(points_m[:, 2], lying_m)
        anchor_m, tied = self._layout.anchor_m, False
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
        self.world.data.xfrc_applied[:] = 0

    def _pull(self, last_centres_m: Array) -> Array:
        rope = self.world.rope
        centres_m = rope.centres_m()
        stretch_m = (self._pull_to_m - centres_m).clip(-_PULL_REACH_M, _PULL_REACH_M)
        velocity_m_s = (centres_m - last_centres_m) / TIMESTEP_S
        acceleration_m_s2 = _PULL_RAD_S * (_PULL_RAD_S * stretch_m - 2 * velocity_m_s)
        masses_kg = self._pulled * (self._material.mass_kg / SEGMENTS)
        self.world.data.xfrc_applied[rope.bodies, :3] = masses_kg * acceleration_m_s2
        self._pull_left_s -= TIMESTEP_S
        if self._pull_left_s <= 0:
            self.release_rope()
        return centres_m


def _parked(bay: int) -> Pose:
    return Pose(np.array([_PARKING_M, bay, 1.0]), np.eye(3))
