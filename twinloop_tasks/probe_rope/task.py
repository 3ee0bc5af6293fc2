"""The scenes and the judges of probing."""

import math
from dataclasses import replace

import numpy as np

from hardware_profiles.schema import Cell, Profile
from hardware_profiles.schema.values import PositiveRange
from qualification.judge import Criterion, Goal
from qualification.tasks.measures import let_go
from qualification.tasks.task import Given, goal_of
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.plant.truth import Truth
from twinloop_tasks.common.staging.pulling import PullingTask
from twinloop_tasks.common.staging.ropes import LIFTED_M

HUNG_S = 3.0
TAUT_N, SLIPPED_SHARE, TOOL_STILL_M = 2.0, 0.7, 0.0002


class Probed(Criterion):
    _probed = False
    _NOT_PROBED = ""

    def objection(self, truth: Truth, ended: Truth) -> str | None:
        if not self._probed:
            return self._NOT_PROBED
        if not np.median(truth.heights_m(truth.rope_points_m)) < LIFTED_M:
            return "the rope does not lie on the table"
        return let_go(truth)


class Hung(Probed):
    _NOT_PROBED = f"the rope never hung clear of the table for {HUNG_S:g} s"
    _touched_s = math.inf

    def witness(self, truth: Truth) -> None:
        if not truth.heights_m(truth.rope_points_m).min() > LIFTED_M:
            self._touched_s = truth.scene_s
        self._probed |= truth.scene_s - self._touched_s >= HUNG_S


class Slipped(Probed):
    _NOT_PROBED = "the taut rope never slipped in fingers that stood still"

    def __init__(self, start: Truth, cell: Cell, goal: Goal) -> None:
        super().__init__(start, cell, goal)
        self.max_tension_n = cell.anchor.max_tension_n
        self._stopped = start

    def witness(self, truth: Truth) -> None:
        if (
            not math.dist(truth.cell_from_tool.position_m, self._stopped.cell_from_tool.position_m)
            < TOOL_STILL_M
        ):
            self._stopped = truth
        before_n = self._stopped.anchor_pull_n
        slipped = SLIPPED_SHARE * before_n > truth.anchor_pull_n > before_n / 4
        self._probed |= before_n > TAUT_N and slipped and truth.robot_touches_rope


class ProbeRope(PullingTask):
    damping_s: PositiveRange
    """Of a rope that has not been calibrated."""

    def draw(self, profile: Profile, scene: Scene, given: Given) -> Scene:
        """As for pulling, with the same rope in either mode."""
        if not profile.calibration.rope:
            log_s = random_stream(scene.seed, Stream.DAMPING).uniform(*np.log(self.damping_s))
            scene = replace(scene, rope=replace(scene.rope, damping_s=math.exp(log_s)))
        random = random_stream(scene.seed, Stream.TASK)
        goal = goal_of({"mode": str(random.choice(["shape", "slip"]))}, given)
        mode = "tension" if goal["mode"] == "slip" else "distance"
        return replace(self.pulling(profile.cell, scene, random, {"mode": mode}), goal=goal)

    def criterion(self, start: Truth, cell: Cell, goal: Goal) -> Criterion:
        return (Slipped if goal.get("mode") == "slip" else Hung)(start, cell, goal)

    def drawn_parameters(self) -> set[str]:
        return {"mode"}
