"""The scenes and the judge of reaching."""

import math
from dataclasses import replace

import numpy as np

from hardware_profiles.schema import Cell, Profile
from hardware_profiles.schema.values import PositiveRange
from qualification.judge import Criterion, Goal
from qualification.tasks.task import Aim, Given, goal_of
from sim_bridge.plant.scene import NoRoomError, Scene
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.plant.truth import Truth
from twinloop_tasks.common.staging.pulling import PullingTask
from twinloop_tasks.common.staging.task import PLACES, is_clear, targets_in
from twinloop_types.entities import ROPE
from twinloop_types.geometry import Array, yaw_rotation

REACHED_M, FREE_TIP_M = 0.025, 0.05


def target_of(goal: Goal) -> Array:
    return np.array([float(goal[f"target_{axis}_m"]) for axis in "xyz"])


class Reached(Criterion):
    def objection(self, truth: Truth, ended: Truth) -> str | None:
        target_m = target_of(self.goal)
        tip_m = min(truth.rope_points_m[[0, -1]], key=lambda end_m: math.dist(end_m, target_m))
        if not (off_m := math.dist(tip_m, target_m)) <= REACHED_M:
            return f"the tip is {off_m * 1e3:.0f} mm from the target"
        if not (
            truth.robot_touches_rope
            and math.dist(tip_m, truth.cell_from_tool.position_m) > FREE_TIP_M
        ):
            return "the arm does not hold the rope with its tip free"
        return None


class CableReach(PullingTask):
    target_aside_m: PositiveRange
    target_above_m: PositiveRange
    """From where the tip lies, and from the table."""

    def draw(self, profile: Profile, scene: Scene, given: Given) -> Scene:
        """A free rope, as for pulling."""
        cell, random = profile.cell, random_stream(scene.seed, Stream.TASK)
        scene = self.pulling(cell, scene, random, {"mode": "distance"})
        random, tip_m = random_stream(scene.seed, Stream.GOAL), scene.rope_points_m[0]
        for _ in range(PLACES):
            way = yaw_rotation(random.uniform(0, math.tau))[:, 0]
            place_m = tip_m + random.uniform(*self.target_aside_m) * way
            if is_clear(scene, place_m) and cell.in_work_area(place_m[None])[0]:
                z_m = cell.table_height_m + random.uniform(*self.target_above_m)
                drawn = {"target_x_m": place_m[0], "target_y_m": place_m[1], "target_z_m": z_m}
                return replace(scene, goal=goal_of(drawn, given))
        raise NoRoomError(
            f"Seed {scene.seed}: no room for a target. Widen the profile's work area."
        )

    def criterion(self, start: Truth, cell: Cell, goal: Goal) -> Criterion:
        return Reached(start, cell, goal)

    def drawn_parameters(self) -> set[str]:
        return {"target_x_m", "target_y_m", "target_z_m"}

    def drawn_ranges(self, cell: Cell) -> dict[str, tuple[float, float]]:
        (near_m, far_m), about_m = self.tip_ahead_m, 2 * self.target_aside_m[1]
        area_m = (far_m - near_m + about_m, 2 * self.tip_aside_m + about_m, 0.0)
        low_m, high_m = (cell.table_height_m + each_m for each_m in self.target_above_m)
        flat = targets_in(cell, (-(near_m + far_m) / 2, 0.0, 0.0), area_m)
        return flat | {"target_z_m": (low_m, high_m)}

    def aim(self, start: Truth, goal: Goal) -> Aim:
        return Aim("the rope's nearer end", ROPE, target_of(goal), REACHED_M)
