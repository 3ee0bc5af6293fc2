"""How the insertion is learned."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from qualification.tasks.measures import in_bore_m
from skill_executor.packs.members import PACK_FILE
from skill_executor.steps.travel import at_height
from twinloop_learning.demonstrations.multiplying import Multiplier
from twinloop_learning.recipes import POLICY, Json, Recipe
from twinloop_tasks.common.equipment import EYELET
from twinloop_tasks.common.staging.practice import GrippedNearTip
from twinloop_tasks.thread_rope import teacher
from twinloop_tasks.thread_rope.demonstrations.insertion import insertion_in, last_insertion
from twinloop_tasks.thread_rope.demonstrations.playing import play
from twinloop_tasks.thread_rope.demonstrations.script import script_of
from twinloop_tasks.thread_rope.policy import Inserting
from twinloop_tasks.thread_rope.steps import pointing
from twinloop_types import polyline
from twinloop_types.geometry import Array, Pose, yaw_rotation
from twinloop_types.motion import MoveTool


class InsertionPractice(GrippedNearTip):
    """Its starts are farther off than `align_tip` leaves them."""

    TASK, INTERFACE, FROM_TIP_M = "thread_rope", Inserting, (0.055, 0.1)
    _BEFORE_M, _ASIDE_M, _ASKEW_RAD = (0.015, 0.035), 0.012, 0.3
    _THROUGH_M = 0.024
    """The least that the pack goes on to regrasp."""

    def aim(self, *, true: bool = False) -> Pose:
        return self.scene.pose(EYELET) if true else self.scene.told_pose(EYELET)

    def lead_in(self, tool: Pose, tip_m: Array, random: np.random.Generator) -> list[MoveTool]:
        off_m = [-random.uniform(*self._BEFORE_M), *random.uniform(-1, 1, 2) * self._ASIDE_M]
        axis = yaw_rotation(random.uniform(-1, 1) * self._ASKEW_RAD) @ self.aim().rotation[:, 0]
        goal = pointing(tool, tip_m, self.aim().apply(np.array(off_m)), axis)
        return [MoveTool(at_height(tool, goal.position_m[2]), 0.6), MoveTool(goal, 0.6)]

    def to_go_m(self, rope_m: Array) -> float:
        lead_m = polyline.point_at(rope_m, self._THROUGH_M)
        return 0.0 if self.met(rope_m) else math.dist(lead_m, self.aim(true=True).position_m)

    def met(self, rope_m: Array) -> bool:
        eyelet, radius_m = self.aim(true=True), self.scene.entities[EYELET].size_m[1] / 2
        arcs_m, _ = in_bore_m(rope_m, eyelet.position_m, eyelet.rotation[:, 0], radius_m)
        return len(arcs_m) == 1 and bool(arcs_m[0] >= self._THROUGH_M)


def _outline() -> Json:
    """The scripted pack, with `align_tip` only carrying the tip near, and the policy going on."""
    pack = yaml.safe_load((Path(__file__).with_name("pack") / PACK_FILE).read_text())
    steps = next(entry["do"] for entry in pack["procedure"] if "do" in entry)
    steps[steps.index({"step": "align_tip"})]["with"] = {"tolerance_m": 0.5}
    steps[steps.index({"step": "insert"})] = {
        "step": "insert_by_policy",
        "with": {"policy": POLICY},
    }
    return pack | {"name": "thread_rope_learned", "aliases": []}


def _picture(*drawn: Any) -> bytes:
    """Matplotlib is slow to import, and every worker imports this module."""
    from twinloop_tasks.thread_rope.demonstrations.drawing import picture

    return picture(*drawn)


RECIPE = Recipe(
    practice=InsertionPractice,
    outline=_outline,
    scales={
        "tip": (0, (0.03, 0.01, 0.01)),
        "tool": ((-0.06, 0, 0), (0.03, 0.02, 0.02)),
        "behind_tip": (0, (0.04, 0.015, 0.015) * 3),
        "pads_heading": ((1, 0), 0.3),
        "tool_shift": ((0.012, 0, 0), (0.012, 0.008, 0.008)),
        "tool_turn": (0, 0.1),
    },
    hidden=(64, 64),
    teacher=teacher.insert,
    rival="thread_rope",
    rounds=6,
    starts=16,
    worlds=3,
    stretches=last_insertion,
    multiplier=Multiplier(
        fixture=EYELET, phases_in=insertion_in, script=script_of, play=play, picture=_picture
    ),
)
