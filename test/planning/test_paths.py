import math

import numpy as np
import pytest

from sim_bridge.planning.given import given_legs
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.planning.legs import Legs
from sim_bridge.planning.paths import BlendedPath
from twinloop_types.faults import FaultError
from twinloop_types.motion import MoveAlong
from twinloop_types.work import at_once

STEP_S = 0.01


@pytest.fixture(scope="module")
def arm(profile):
    kinematics = Kinematics(profile)
    return kinematics, Legs(profile, kinematics), profile.arm.per_joint("home_rad")


def played(path):
    return np.array([path.setpoint_rad(s) for s in np.arange(0, path.duration_s + STEP_S, STEP_S)])


def lines(arm, steps_m, blend_m):
    kinematics, legs, start_rad = arm
    made = []
    for step_m in steps_m:
        made.append(legs.line(start_rad, kinematics.forward(start_rad).shifted(step_m), 1, blend_m))
        start_rad = made[-1].end_rad
    return made


def test_a_long_line_takes_what_a_trapezoid_of_speed_does(profile, arm):
    control, length_m = profile.control, 0.3
    path = BlendedPath(profile, lines(arm, [np.array([0, length_m, 0])], 0))
    ramps_s = control.tool_speed_m_s / control.tool_acceleration_m_s2
    assert path.duration_s == pytest.approx(length_m / control.tool_speed_m_s + ramps_s, rel=0.03)


@pytest.mark.parametrize("seed", range(6))
def test_a_blended_route_keeps_to_every_limit_and_near_its_corners(profile, arm, seed):
    random, control, blend_m = np.random.default_rng(seed), profile.control, 0.02
    legs = lines(arm, random.uniform(-0.08, 0.08, (4, 3)), blend_m)
    joints_rad = played(path := BlendedPath(profile, legs))
    tools_m = np.array([arm[0].forward(each).position_m for each in joints_rad])
    speeds, accelerations = (
        np.linalg.norm(np.diff(tools_m, n, 0), axis=1) / STEP_S**n for n in (1, 2)
    )
    assert speeds.max() < 1.01 * control.tool_speed_m_s
    assert accelerations.max() < 1.08 * control.tool_acceleration_m_s2
    assert np.abs(np.diff(joints_rad, 1, 0)).max() / STEP_S < 1.01 * control.joint_speed_rad_s
    assert np.abs(np.diff(joints_rad, 2, 0)).max() / STEP_S**2 < 1.08 * 2.5
    for leg in legs:
        assert np.linalg.norm(tools_m - leg.line_to.position_m, axis=1).min() < 0.55 * blend_m
    assert joints_rad[-1] == pytest.approx(legs[-1].end_rad, abs=1e-9)
    apart_s = sum(BlendedPath(profile, [leg]).duration_s for leg in legs)
    assert path.duration_s < apart_s
    assert path.when_s(path.share(0.4)) == pytest.approx(0.4)


def test_with_no_blend_it_goes_through_the_corner(profile, arm):
    legs = lines(arm, 0.05 * np.eye(3)[:2], 0)
    tools_m = [arm[0].forward(each).position_m for each in played(BlendedPath(profile, legs))]
    assert min(math.dist(each, legs[0].line_to.position_m) for each in tools_m) < 1e-4


def test_a_trajectory_from_elsewhere_keeps_its_shape_and_is_no_faster(profile, arm):
    _, legs, home_rad = arm
    times_s = np.linspace(0, 6, 300)
    points_rad = home_rad + 0.3 * np.outer(np.sin(times_s), np.eye(6)[0])
    points_rad += 0.2 * np.outer(1 - np.cos(times_s), np.eye(6)[3])
    made = at_once(given_legs(profile, legs, home_rad, MoveAlong(points_rad.ravel(), times_s)))
    joints_rad = played(path := BlendedPath(profile, made))
    assert 6 <= path.duration_s < 7
    assert np.linalg.norm(points_rad[:, None] - joints_rad, axis=2).min(axis=1).max() < 0.004


@pytest.mark.parametrize(
    ("times_s", "change", "cause"),
    [
        ([], 0, "1 to"),
        ([1, 1], 0, "must rise"),
        ([1, 2], math.nan, "range"),
        ([1, 2], 9, "range"),
        ([1, 9], 0.1, "pauses at 1 s"),
        ([1e300], 0.1, "pauses"),
    ],
)
def test_a_bad_trajectory_is_refused(profile, arm, times_s, change, cause):
    _, legs, home_rad = arm
    move = MoveAlong(np.tile(home_rad + change, len(times_s)), np.array(times_s, float))
    with pytest.raises(FaultError, match=cause):
        at_once(given_legs(profile, legs, home_rad, move))
