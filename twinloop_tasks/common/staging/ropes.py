"""What the tasks with a rope share: how it is laid, sliced and reported."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import mujoco
import numpy as np

from hardware_profiles.collisions import posed
from hardware_profiles.schema import Cell, Profile
from hardware_profiles.schema.values import NonNegative, PositiveRange
from qualification.judge import Goal
from qualification.readiness import pads_end_m
from qualification.tasks.measures import rope_report
from sim_bridge.plant import faults
from sim_bridge.plant.faults import GRASP_FAULTS, ROPE_FAULTS
from sim_bridge.plant.laying import lay_rope
from sim_bridge.plant.scene import NoRoomError, Scene
from sim_bridge.plant.truth import Truth
from sim_bridge.plant.workshop import filled_m
from sim_bridge.world.outlines import listed
from skill_executor.steps.handling import OPEN_GAP_M
from twinloop_tasks.common.equipment import EYELET
from twinloop_tasks.common.layout import Layout, work_frame
from twinloop_tasks.common.ropes.gripping import TABLE_CLEARANCE_M
from twinloop_tasks.common.staging.task import ShippedTask, span
from twinloop_types.geometry import Array, Pose, heading_rad, wrap_rad, yaw_rotation

_TURNED_RAD = np.radians(30)
_EYELET_ASIDE_M = np.array([0.0, -0.25, 0.0])
LIFTED_M = 0.01


class RopeTask(ShippedTask):
    FAULTS: ClassVar[tuple[str, ...]] = (*faults.FAULTS, *GRASP_FAULTS, *ROPE_FAULTS)

    tip_ahead_m: PositiveRange
    tip_aside_m: NonNegative
    tip_turn_deg: NonNegative
    """With the two above, where the tip lies: short of where the rope is to go, and to a side."""

    def laid(self, cell: Cell, scene: Scene, ahead: Pose, fits: Callable[[Array], bool]) -> Scene:
        """All of the rope lies before `ahead`, whose x is the way that it is to go."""

        def tip(random: np.random.Generator) -> tuple[Array, float]:
            turn_rad = random.uniform(-1, 1) * np.radians(self.tip_turn_deg)
            ahead_m, aside_m = (
                random.uniform(*self.tip_ahead_m),
                random.uniform(-1, 1) * self.tip_aside_m,
            )
            heading = heading_rad(ahead.rotation[:, 0]) + turn_rad
            return ahead.apply(np.array([-ahead_m, aside_m, 0])), heading

        def is_before(points_m: Array) -> bool:
            furthest_m = ahead.inverse().apply(points_m)[:, 0].max()
            return furthest_m <= -self.tip_ahead_m[0] / 2 and fits(points_m)

        inside = cell.in_work_area(ahead.position_m[None])[0]
        if not inside or (laid := lay_rope(cell, scene, tip, is_before)) is None:
            raise NoRoomError(
                f"Seed {scene.seed}: no room for a {scene.rope.length_m:.2f} m rope. In the "
                "profile, widen cell.work_x_m and cell.work_y_m, or move cell.eyelet if it has one."
            )
        return laid

    def with_eyelet_aside(self, cell: Cell, scene: Scene) -> Scene:
        """Out of the rope's way."""
        scene, aside_m = self.with_eyelet(cell, scene), work_frame(cell).rotation @ _EYELET_ASIDE_M
        if not (eyelet := scene.entities.get(EYELET)):
            return scene
        told = scene.told_pose(EYELET).shifted(aside_m)
        return scene.with_entity(eyelet.at(eyelet.placed.shifted(aside_m)), told)

    def needs_clear_m(self, cell: Cell, scene: Scene) -> Array:
        """The rope is dragged over all that lies between it and where it goes."""
        return filled_m(np.vstack([scene.rope_points_m, self.drawn_to_m(cell, scene)])[:, :2])

    def drawn_to_m(self, cell: Cell, scene: Scene) -> Array:
        """Places that the rope may be taken to. By default, half its length around its tip."""
        ways = [yaw_rotation(turn_rad)[:, 0] for turn_rad in np.linspace(0, math.tau, 8)]
        return scene.rope_points_m[0] + scene.rope.length_m / 2 * np.array(ways)

    def slice_labels(self, cell: Cell) -> dict[str, list[str]]:
        softest_pa, stiffest_pa = cell.rope.modulus_pa
        materials = ["soft", "stiff"] if softest_pa < stiffest_pa else ["stiff"]
        return {"material": materials, "start": ["aligned", "turned"]}

    def slices(self, cell: Cell, scene: Scene) -> dict[str, str]:
        ahead = scene.pose(EYELET) if EYELET in scene.entities else work_frame(cell)
        tip = scene.rope_points_m[0] - scene.rope_points_m[1]
        turn_rad = wrap_rad(heading_rad(tip) - heading_rad(ahead.rotation[:, 0]))
        middle_pa = math.sqrt(math.prod(cell.rope.modulus_pa))
        return {
            "material": "soft" if scene.rope.modulus_pa < middle_pa * (1 - 1e-9) else "stiff",
            "start": "turned" if abs(turn_rad) > _TURNED_RAD else "aligned",
        }

    def report(self, start: Truth, end: Truth, goal: Goal) -> dict[str, Any]:
        clips, report = true_clips(end), rope_report(start, end)
        if eyelet := end.entities.get(EYELET):
            report["eyelet_center_m"] = listed(eyelet.pose.position_m, 6)
            report["eyelet_axis"] = listed(eyelet.pose.rotation[:, 0], 12)
            report["eyelet_radius_m"] = float(eyelet.size_m[1] / 2)
        return report | {
            "clip_positions_m": [listed(clip.position_m, 6) for clip in clips],
            "clip_axes": [listed(clip.rotation[:, 0], 6) for clip in clips],
        }

    def untested(self, profile: Profile) -> str:
        rope, fitted = profile.cell.rope, profile.calibration.rope
        stuff = "the calibrated material" if fitted else span(rope.modulus_pa, 1e-6, "MPa")
        length, girth = span(rope.length_m, 1, "m"), span(rope.diameter_m, 1e3, "mm")
        return f"Ropes other than {length} long, {girth} thick, and of {stuff}."

    def lacks(self, profile: Profile, model: mujoco.MjModel) -> list[str]:
        if not (gripper := profile.maybe_gripper):
            return []
        found, thinnest_m, closed_m = [], profile.cell.rope.diameter_m[0], gripper.opening[-1][1]
        if closed_m >= thinnest_m:
            found.append(
                f"needs fingers that close on a rope of {thinnest_m * 1e3:g} mm, and "
                f"gripper.opening ends at {closed_m * 1e3:.1f} mm"
            )
        ends_m = [
            pads_end_m(profile, model, posed(model, {gripper.joint: gripper.position(gap_m)}))
            for gap_m in np.linspace(0, OPEN_GAP_M, 8).tolist()
        ]
        if (rise_m := max(ends_m) - ends_m[0]) > TABLE_CLEARANCE_M:
            found.append(
                f"needs fingertips that stay at the table as they close on a rope, and these "
                f"rise by {rise_m * 1e3:.1f} mm"
            )
        return found


def true_clips(truth: Truth) -> tuple[Pose, ...]:
    return Layout.of({name: each.pose for name, each in truth.entities.items()}.get).clips
