"""What the sensors cannot vouch for is no success."""

import math

import numpy as np

from skill_executor.steps.registry import find
from twinloop_tasks.common.equipment import ITEM, STRUCK
from twinloop_types.geometry import Pose

from support import Rig

CUBES_SEED = 1052


def test_a_cube_that_rolled_to_the_target_is_not_pushed_and_one_that_slid_is(profile):
    cell = Rig(profile, CUBES_SEED, task="push_object")
    context, start = cell.executor.context, cell.scene.pose(STRUCK)
    target = {"x_m": float(cell.goal["target_x_m"]), "y_m": float(cell.goal["target_y_m"])}
    cell.run_for(0.5)
    cell.drive(find("step", "push_cubes").operation(**target)._find(context))
    away_m = start.position_m - cell.scene.pose(ITEM).position_m
    edge_m = (
        cell.scene.entities[STRUCK].size_m[0]
        * start.rotation[:, 0]
        * np.sign(away_m @ start.rotation[:, 0])
    )

    def objection(pose):
        cell.plant.world.bodies[STRUCK].place(pose)
        cell.run_for(0.2)
        x_m, y_m, _ = pose.position_m
        return cell.drive(
            find("check", "cube_pushed")
            .operation(x_m=x_m, y_m=y_m, within_m=0.02)
            .objection(context)
        )

    assert objection(start.shifted(0.5 * edge_m)) is None
    assert objection(start.shifted(edge_m)) is None
    over = Pose.from_rpy((0, 0, 0), (0, math.pi / 2, 0))
    assert "may have tipped" in objection(start.shifted(2 * edge_m) @ over)
