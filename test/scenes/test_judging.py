"""A pack's `success`, on truths that are laid out by hand."""

from dataclasses import replace

import numpy as np
import pytest

from qualification.tasks.loading import task_of
from sim_bridge.plant.plant import Plant
from twinloop_types.geometry import Pose

PLATE = Pose.from_rpy((0.5, 0.0, 0.005), (0, 0, 0.5))
SCENE = """
  plate:
    box_m: [0.1, 0.1, 0.01]
    fixed: true
    start: {x_m: 0.5, y_m: 0}
    frames: {top: {position_m: [0, 0, 0.015]}}
  brick: {box_m: [0.04, 0.03, 0.02], mass_kg: 0.1, start: {x_m: 0.4, y_m: -0.3}}"""
AT = "{check: at, with: {entity: brick, frame: plate/top, within_m: 0.005%s}}"
TURNED = AT % ", within_rad: 0.1"
INSIDE = "{check: inside, with: {entity: brick, container: plate}}"
UPRIGHT = "{check: upright, with: {entity: brick}}"


@pytest.fixture
def judge(pack, profile):
    """The objection to a brick that has this pose on the plate, and had the `ended` one."""

    def judge(condition, position_m=(0, 0, 0.015), rpy_rad=(0, 0, 0), ended=None, **state):
        task = task_of(pack(SCENE, f"[{condition}]"))
        start = Plant(profile, task.stage(profile, 0, {})).truth()
        touching = frozenset(state.pop("touching", ()))

        def truth(plate_from_brick):
            brick = replace(
                start.entities["brick"], pose=PLATE @ plate_from_brick, touching=touching
            )
            plate = replace(start.entities["plate"], pose=PLATE)
            return replace(start, entities={"plate": plate, "brick": brick}, **state)

        pose = Pose.from_rpy(position_m, rpy_rad)
        return task.criterion(start, profile.cell, {}).objection(truth(pose), truth(ended or pose))

    return judge


@pytest.mark.parametrize(
    ("condition", "position_m", "rpy_rad", "objection"),
    [
        (TURNED, (0.003, 0.003, 0.015), (0, 0, 0.09), None),
        (TURNED, (0.004, 0.004, 0.015), (0, 0, 0), "is 5.7 mm from plate/top"),
        (TURNED, (0, 0, 0.021), (0, 0, 0), "is 6.0 mm"),
        (TURNED, (0, 0, 0.015), (0, 0, 0.11), "turned 6.3°"),
        (TURNED, (0, 0, 0.015), (np.pi, 0, np.pi + 0.05), None),  # It looks the same.
        (TURNED, (0, 0, 0.015), (0, 0, np.pi / 2), "turned 90.0°"),
        (AT % "", (0, 0, 0.015), (0, 0, 1.0), None),
        (INSIDE, (0.029, 0, 0.012), (0, 0, 0), None),
        (INSIDE, (0.035, 0, 0.012), (0, 0, 0), "reaches 5 mm outside the plate"),
        (INSIDE, (0, 0, 0.015), (0, 0, 0), "not between the plate's foot and its rim"),
        (UPRIGHT, (0, 0, 0.015), (np.pi, 0.05, 2), None),
        (UPRIGHT, (0, 0, 0.02), (np.pi / 2, 0, 0), "tilted by 90°"),
    ],
)
def test_a_pose_is_judged_by_its_condition(judge, condition, position_m, rpy_rad, objection):
    found = judge(condition, position_m, rpy_rad)
    assert objection in found if objection else found is None


def test_touch_motion_and_force_are_judged(judge):
    released, still = (f"{{check: {n}, with: {{entity: brick}}}}" for n in ("released", "still"))
    assert judge(released, touching={"plate"}) is None
    assert judge(released, touching={"robot"}) == "the robot still touches the brick"
    assert judge(still, ended=Pose.from_rpy((0.0004, 0, 0.015), (0, 0, 0.01))) is None
    assert "moving" in judge(still, ended=Pose.from_rpy((0.001, 0, 0.015), (0, 0, 0)))
    assert "moving" in judge(still, ended=Pose.from_rpy((0, 0, 0.015), (0, 0, 0.03)))
    force = "{check: force, with: {min_n: 2, max_n: 15}}"
    verdicts = [judge(force, peak_contact_n=each_n) for each_n in (1, 14, 16, np.nan)]
    assert [each is None for each in verdicts] == [False, True, False, False]


@pytest.mark.parametrize(
    ("aside_m", "beyond_m", "objection"),
    [(0.009, 0.1, None), (0.011, 0.1, "0 times"), (0, 0.04, "only 40 mm"), (0, -0.01, "0 times")],
)
def test_a_rope_is_through_a_frame_once(pack, profile, aside_m, beyond_m, objection):
    through = "{entity: rope, frame: plate/top, radius_m: 0.01, each_side_m: 0.05}"
    rope = "\n  rope: {start: {x_m: 0.5, y_m: 0.4, yaw_rad: 1.57}}"
    task = task_of(pack(SCENE + rope, f"[{{check: through, with: {through}}}]"))
    start = Plant(profile, task.stage(profile, 1000, {})).truth()
    line_m = np.linspace([0.5 + beyond_m, aside_m, 0.02], [0.1 + beyond_m, aside_m, 0.02], 26)
    truth = replace(start, rope_points_m=line_m)
    found = task.criterion(start, profile.cell, {}).objection(truth, truth)
    assert objection in found if objection else found is None
