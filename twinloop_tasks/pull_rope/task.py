"""The scenes and the judges of pulling."""

import math

import numpy as np

from hardware_profiles.schema import Cell, Profile
from qualification.judge import Criterion, Goal
from qualification.tasks.measures import let_go
from qualification.tasks.task import Given
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.plant.truth import Truth
from twinloop_tasks.common.layout import work_frame
from twinloop_tasks.common.staging.pulling import PullingTask
from twinloop_types.geometry import Array, heading_rad, unit, yaw_rotation

TENSION_SHARE, TENSION_N = 0.1, 0.2
"""The tension may be off by the greater of these."""
PULLED_M = 0.01


class Tensioned(Criterion):
    def __init__(self, start: Truth, cell: Cell, goal: Goal) -> None:
        super().__init__(start, cell, goal)
        self.max_tension_n = cell.anchor.max_tension_n

    def objection(self, truth: Truth, ended: Truth) -> str | None:
        wanted_n = float(self.goal["tension_n"])
        if not abs(truth.anchor_pull_n - wanted_n) <= max(TENSION_N, TENSION_SHARE * wanted_n):
            return f"the anchor bears {truth.anchor_pull_n:.2f} N, not {wanted_n:.2f} N"
        return None


class Drawn(Criterion):
    def objection(self, truth: Truth, ended: Truth) -> str | None:
        heading_rad = float(self.goal["heading_rad"])
        way = np.array([math.cos(heading_rad), math.sin(heading_rad), 0.0])
        starts_m = self.start.rope_points_m[[0, -1]]
        end = int((starts_m @ way).argmax())
        wanted_m = starts_m[end] + float(self.goal["distance_m"]) * way
        off_m = math.dist(truth.rope_points_m[[0, -1]][end][:2], wanted_m[:2])
        if not off_m <= PULLED_M:
            return f"the rope's leading end is {off_m * 1e3:.0f} mm from where the pull should end"
        return let_go(truth)


class PullRope(PullingTask):
    def draw(self, profile: Profile, scene: Scene, given: Given) -> Scene:
        return self.pulling(profile.cell, scene, random_stream(scene.seed, Stream.TASK), given)

    def drawn_to_m(self, cell: Cell, scene: Scene) -> Array:
        tip_m, tail_m = scene.rope_points_m[[0, -1]]
        if scene.tie:
            return tail_m + scene.rope.length_m * unit(tip_m - tail_m)
        way = yaw_rotation(float(scene.goal["heading_rad"]))[:, 0]
        return tip_m + float(scene.goal["distance_m"]) * way

    def criterion(self, start: Truth, cell: Cell, goal: Goal) -> Criterion:
        return (Tensioned if goal.get("mode") == "tension" else Drawn)(start, cell, goal)

    def drawn_parameters(self) -> set[str]:
        return {"mode", "tension_n", "distance_m", "heading_rad"}

    def drawn_ranges(self, cell: Cell) -> dict[str, tuple[float, float]]:
        ahead_rad, most_rad = (
            heading_rad(work_frame(cell).rotation[:, 0]),
            math.radians(self.pull_turn_deg),
        )
        turns_rad = ahead_rad - most_rad, ahead_rad + most_rad
        return {
            "tension_n": self.tension_n,
            "distance_m": self.distance_m,
            "heading_rad": turns_rad,
        }
