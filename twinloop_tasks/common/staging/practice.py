"""Practice that begins with the rope gripped from above."""

from typing import ClassVar

import numpy as np

from skill_executor.steps.travel import at_height, either_way_rad, pointing_down
from twinloop_learning.practice.task import PracticeTask
from twinloop_tasks.common.equipment import EYELET
from twinloop_tasks.common.layout import work_frame
from twinloop_tasks.common.ropes.gripping import TABLE_CLEARANCE_M
from twinloop_types import polyline
from twinloop_types.geometry import Array, Pose, heading_rad


class GrippedNearTip(PracticeTask):
    FROM_TIP_M: ClassVar[tuple[float, float]]

    def grasp(self, home: Pose, rope_m: Array, random: np.random.Generator) -> Pose:
        cell, from_tip_m = self.profile.cell, random.uniform(*self.FROM_TIP_M)
        ahead = self.scene.told.get(EYELET) or work_frame(cell)
        yaw_rad = either_way_rad(
            heading_rad(polyline.direction_at(rope_m, from_tip_m, 0.03)),
            either_way_rad(heading_rad(ahead.rotation[:, 0]), heading_rad(home.rotation[:, 1])),
        )
        grasp = pointing_down(polyline.point_at(rope_m, from_tip_m), yaw_rad)
        return at_height(grasp, cell.table_height_m + TABLE_CLEARANCE_M)
