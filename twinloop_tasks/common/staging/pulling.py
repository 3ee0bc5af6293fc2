"""A rope that lies free, or tied to the anchor, with room to be pulled."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from hardware_profiles.schema import Cell, Profile
from hardware_profiles.schema.values import NonNegative, Range
from qualification.tasks.starts import Start
from qualification.tasks.task import Given, goal_of
from sim_bridge.plant.scene import Scene
from sim_bridge.world.anchor import Tie
from twinloop_tasks.common.layout import work_frame
from twinloop_tasks.common.staging.rope_starts import RopeStart
from twinloop_tasks.common.staging.ropes import RopeTask
from twinloop_tasks.common.staging.task import is_clear
from twinloop_types import polyline
from twinloop_types.entities import ANCHOR, Told
from twinloop_types.errors import InputError
from twinloop_types.geometry import IDENTITY, Array, heading_rad, unit, yaw_rotation

_LEAD_M = 0.05
"""Of the tip over the other end, so that it is plain which is to be pulled."""


class PullingTask(RopeTask):
    pull_turn_deg: NonNegative
    """Of the pull's heading, to either side."""
    tension_n: Range = (0.0, 0.0)
    distance_m: Range = (0.0, 0.0)

    def pulling(self, cell: Cell, scene: Scene, random: np.random.Generator, given: Given) -> Scene:
        scene, ahead = self.with_eyelet_aside(cell, scene), work_frame(cell)
        turn_rad = random.uniform(-np.radians(self.pull_turn_deg), np.radians(self.pull_turn_deg))
        drawn: dict[str, float | str] = {
            "mode": str(random.choice(["tension", "distance"])),
            "tension_n": random.uniform(*self.tension_n),
            "distance_m": random.uniform(*self.distance_m),
            "heading_rad": math.remainder(heading_rad(ahead.rotation[:, 0]) + turn_rad, math.tau),
        }
        goal = goal_of(drawn, given)
        anchored = goal["mode"] == "tension"

        def has_room(points_m: Array) -> bool:
            tip_m, tail_m = points_m[[0, -1]]
            taut_m = tail_m + unit(tip_m - tail_m) * polyline.length_m(points_m)
            swept_m = np.vstack([points_m, np.linspace(tip_m, taut_m if anchored else tip_m)])
            leads = (tip_m - tail_m) @ yaw_rotation(turn_rad) @ ahead.rotation[:, 0] > _LEAD_M
            return bool(leads and is_clear(scene, swept_m) and cell.in_work_area(swept_m).all())

        scene = replace(self.laid(cell, scene, ahead, has_room), goal=goal)
        if not anchored:
            return scene
        place_m = scene.rope_points_m[-1]
        told = IDENTITY.shifted(place_m + self.told_error(random).position_m)
        stiffness_n_m = float(np.exp(random.uniform(*np.log(cell.anchor.stiffness_n_m))))
        return replace(scene, tie=Tie(place_m, stiffness_n_m), told={**scene.told, ANCHOR: told})

    def start(self, profile: Profile, scene: Scene, told: Told) -> Start:
        anchor = told.pose(ANCHOR)
        if "mode" in self.drawn_parameters() and bool(scene.tie) != bool(anchor):
            raise InputError(
                "mode=tension needs cell.anchor.position_m in the profile, and mode=distance "
                "needs it left out. Make them agree."
            )
        places_m = (
            (scene.tie.place_m, anchor.position_m) if scene.tie and anchor else np.zeros((2, 3))
        )
        return RopeStart(
            scene, told, *(IDENTITY.shifted(each_m * [1, 1, 0]) for each_m in places_m)
        )

    def operator_needs(self, parameters: Collection[str]) -> list[str]:
        if "mode" in self.drawn_parameters() - {*parameters}:
            return ["whether the rope is tied is a fact of the cell; give the parameter `mode`"]
        return []
