import numpy as np
import pytest
from scipy.interpolate import BPoly

from sim_bridge.plant.trajectory_controller import TrajectoryController
from twinloop_types.signals import Trajectory, TrajectoryPoint

JOINTS = ("a", "b")
STILL = np.zeros(2)


def point(time_s, positions=(1, 2), velocities=(), accelerations=(), effort=False):
    arrays = (np.array(values, float) for values in (positions, velocities, accelerations))
    return TrajectoryPoint(time_s, *arrays, has_effort=effort)


@pytest.fixture
def controller():
    return TrajectoryController(JOINTS, STILL)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (Trajectory(JOINTS, ()), "no points"),
        (Trajectory(("a",), (point(1, [1]),)), "not the controller's"),
        (Trajectory(("a", "c"), (point(1),)), "not the controller's"),
        (Trajectory(JOINTS, (point(1), point(1))), "strictly increase"),
        (Trajectory(JOINTS, (point(1, [1]),)), "do not match"),
        (Trajectory(JOINTS, (point(1, velocities=[0]),)), "do not match"),
        (Trajectory(JOINTS, (point(1, velocities=[0, 1e-6]),)), "has a velocity"),
        (Trajectory(JOINTS, (point(1, effort=True),)), "efforts"),
        (Trajectory(JOINTS, (point(1),), start_s=5.0), "in the past"),
    ],
)
def test_a_rejected_message_leaves_the_old_trajectory_running(controller, message, reason):
    assert controller.receive(Trajectory(JOINTS, (point(1, (4, 8)),)), STILL, STILL, 10) is None
    assert reason in controller.receive(message, STILL, STILL, 10)
    assert controller.advance(0.25) == pytest.approx([1, 2])


def test_neither_limits_nor_nan_are_checked_and_time_zero_is_a_jump(controller):
    assert (
        controller.receive(Trajectory(JOINTS, (point(0, (np.nan, 99)),)), STILL, STILL, 0) is None
    )
    assert controller.advance(0.002)[1] == 99


def test_a_message_starts_from_the_measured_state_in_its_own_joint_order(controller):
    controller.receive(Trajectory(("b", "a"), (point(1, (10, 20)),)), np.array([2.0, 4]), STILL, 0)
    assert controller.advance(0.5) == pytest.approx([11, 7])
    assert controller.advance(5) == pytest.approx([20, 10])


@pytest.mark.parametrize("derivatives", [1, 2, 3])
def test_interpolation_is_linear_cubic_or_quintic(controller, derivatives):
    knots = np.random.default_rng(1).normal(size=(3, 3, 2))
    knots[0, 2] = knots[2, 1] = 0
    times_s = [0, 0.3, 1.0]
    points = tuple(point(times_s[i], *knots[i, :derivatives]) for i in (1, 2))
    controller.receive(Trajectory(JOINTS, points), knots[0, 0], knots[0, 1], 0)
    expected = BPoly.from_derivatives(times_s, knots[:, :derivatives])
    for step in range(1, 20):
        assert controller.advance(0.05) == pytest.approx(expected(0.05 * step))
