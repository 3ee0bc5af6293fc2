"""What the sensors cannot vouch for is no success."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from skill_executor.steps.registry import find
from twinloop_tasks.common.equipment import ITEM, ItemKind
from twinloop_tasks.common.items.item import Item
from twinloop_types.geometry import IDENTITY

from made_up import (
    Shown,
)
from support import Rig

CUP_SEED = 2019


def roll(cell, tilt_rad):
    """Sets the cup rolling on its rim, as a coin does."""
    cup, world = cell.plant.truth().entities[ITEM], cell.plant.world
    radius_m, _, half_m = cup.size_m / 2
    body = world.model.body(world.bodies[ITEM].id)
    middle_m = body.ipos[2] + half_m
    gyration_m2 = np.median(body.inertia) / body.mass[0] + middle_m**2
    rate_rad_s = math.sqrt(9.81 * (radius_m - middle_m * tilt_rad) / (tilt_rad * gyration_m2))
    lean, up = Rotation.from_rotvec([0, tilt_rad, 0]), np.array([0, 0, 1.0])
    arm_m = lean.apply([-radius_m, 0, half_m])
    spin_rad_s = rate_rad_s * (up - math.cos(tilt_rad) * lean.apply(up))
    joint = world.data.joint(body.name)
    joint.qpos[:3] = cup.pose.position_m + np.array([radius_m, 0, -half_m]) + arm_m
    joint.qpos[3:] = np.roll(lean.as_quat(), 1)
    joint.qvel = [*np.cross(spin_rad_s, arm_m), *lean.inv().apply(spin_rad_s)]


def test_a_cup_that_rolls_on_its_rim_is_not_placed(profile):
    cell = Rig(profile, CUP_SEED, task="place_object")
    cell.run_for(0.5)
    x_m, y_m, _ = cell.scene.pose(ITEM).position_m
    place = {"x_m": x_m, "y_m": y_m, "within_m": 0.02}

    def objection(**more):
        return cell.drive(
            find("check", "item_placed").operation(**place, **more).objection(cell.executor.context)
        )

    assert objection(for_s=0.25) is None
    roll(cell, 0.018)
    assert "rolling" in objection(for_s=0.25)
    way_m = []
    for _ in range(12):
        cell.tick()
        way_m.append(cell.plant.truth().entities[ITEM].pose.position_m)
    assert 0.0005 < np.ptp(way_m, axis=0).max() < 0.002


def test_a_box_on_another_face_is_not_placed(profile):
    context = Shown(profile)

    def objection(*size_m):
        pose = IDENTITY.shifted(np.array([0.1, 0, size_m[2] / 2]))
        context.items = (Item(ItemKind.BOX, pose, np.array(size_m)),)
        return context.objection("item_placed", x_m=0.1, y_m=0, within_m=0.01)

    assert objection(0.04, 0.05, 0.055) is None
    assert objection(0.05, 0.04, 0.056) is None
    assert "tipped" in objection(0.04, 0.055, 0.05)
