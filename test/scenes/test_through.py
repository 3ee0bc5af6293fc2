"""The check `through`, on ropes that are laid out by hand."""

import numpy as np
import pytest

from hardware_profiles.shapes.primitives import box_shape
from qualification.tasks.loading import task_of
from sim_bridge.plant.plant import Plant
from skill_executor.context import Context
from skill_executor.steps import CHECKS
from twinloop_types import polyline
from twinloop_types.entities import Entity
from twinloop_types.errors import InputError
from twinloop_types.estimates import RopeEstimate, RopeSize
from twinloop_types.geometry import Pose

THROUGH = {"entity": "rope", "frame": "gate/gap", "radius_m": 0.012, "each_side_m": 0.05}


def objection(profile, corners_m, hidden_m=0.0):
    """The gap is at the origin, and its x is the cell's y. It is known to 3 + 1 + 1 mm."""
    gate = Entity(
        name="gate",
        shape=box_shape((0.01, 0.01, 0.01)),
        fixed=True,
        pose=Pose.from_rpy((0.1, 0, 0), (0, 0, 0)),
        told_within=(0.001, 0.01),
        frames={"gap": Pose.from_rpy((-0.1, 0, 0), (0, 0, np.pi / 2))},
    )
    context = Context(profile)
    context.told.load([gate])
    points_m = polyline.resample(np.pad(corners_m, ((0, 0), (0, 1))), 200)
    context.latest_rope = RopeEstimate(
        stamp_s=0,
        points_m=points_m,
        visible=np.linalg.norm(points_m, axis=1) >= hidden_m,
        sigma_m=np.full(200, 0.004),
        size=RopeSize(diameter_m=0.006),
        registered=True,
    )
    asking = CHECKS["through"](**THROUGH).objection(context)
    next(asking)
    with pytest.raises(StopIteration) as answer:
        next(asking)
    return answer.value.value


@pytest.mark.parametrize(
    ("corners_m", "expected"),
    [
        ([(0.0065, -0.2), (0.0065, 0.059)], None),
        ([(0.0075, -0.2), (0.0075, 0.2)], "5.0 mm to spare"),
        ([(0, -0.2), (0, 0.055)], "only 47 mm"),
        ([(0, -0.2), (0, -0.01)], "not seen to pass"),
        ([(0, -0.2), (0, 0.1), (0.016, 0.1), (0.016, -0.1)], "2 times"),
        ([(0, -0.2), (0, 0.1), (0.018, 0.1), (0.018, -0.1)], None),
    ],
)
def test_a_rope_is_through_only_if_no_error_could_make_it_otherwise(profile, corners_m, expected):
    found = objection(profile, corners_m)
    assert expected in found if expected else found is None


def test_a_hidden_stretch_that_may_lie_outside_does_not_count(profile):
    assert "not seen" in objection(profile, [(0, -0.2), (0, 0.2)], hidden_m=0.03)


@pytest.mark.parametrize("fault", ["moved_object", "slip", "hidden_tip"])
def test_a_fault_is_refused_in_a_scene_with_nothing_for_it_to_act_on(pack, profile, fault):
    scene = task_of(pack(scene="")).stage(profile, 0, {})
    with pytest.raises(InputError, match=f"the fault {fault} needs"):
        Plant(profile, scene, fault)
