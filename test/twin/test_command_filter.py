import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim_bridge.plant.trajectory_controller import rejection
from sim_bridge.twin.command_filter import CommandFilter

STEP_S = 0.002


@settings(max_examples=40)
@given(st.integers(0, 2**32))
def test_no_targets_or_timing_take_the_command_past_a_limit(profile, seed):
    """Judged by finite differences of the positions alone."""
    random, arm = np.random.default_rng(seed), profile.arm
    low_rad, high_rad = arm.per_joint("range_rad").T
    target_rad = random.uniform(low_rad, high_rad)
    command, path_rad = CommandFilter(profile, target_rad), []
    for _ in range(150):
        if random.random() < 0.03:
            target_rad = random.uniform(2 * low_rad, 2 * high_rad)
        glitch = np.nan if random.random() < 0.02 else 0.0
        command.follow(target_rad + glitch, random.normal(size=6) * random.choice([0, 1, 20]))
        assert rejection(command.trajectory(), arm.names, 0.0) is None
        for _ in range(random.choice([1, 10, 10, 10, 10, 13, 80])):
            command.advance(STEP_S)
            path_rad.append(command.state[0])
    assert ((low_rad <= path_rad) & (path_rad <= high_rad)).all()
    limits = ("max_velocity_rad_s", "max_acceleration_rad_s2", "max_jerk_rad_s3")
    for order, limit in enumerate(limits, start=1):
        peaks = np.abs(np.diff(path_rad, order, axis=0)).max(axis=0) / STEP_S**order
        assert (peaks <= arm.per_joint(limit) * 1.001).all(), limit


def test_it_settles_on_a_step_without_overshoot(profile):
    command, target_rad, path_rad = CommandFilter(profile, np.zeros(6)), np.full(6, 0.01), []
    for _ in range(50):
        command.follow(target_rad, np.zeros(6))
        command.advance(0.02)
        path_rad.append(command.state[0])
    assert np.max(path_rad) < 0.01 * 1.005
    assert path_rad[-1] == pytest.approx(target_rad, abs=1e-5)


def test_the_last_message_alone_brings_the_arm_to_rest(profile):
    command = CommandFilter(profile, np.zeros(6))
    for _ in range(15):
        command.advance(0.02)
        command.follow(np.full(6, 2.0), np.zeros(6))
    first, *_, last = command.trajectory().points
    assert first.time_s > 0
    assert first.velocities_rad_s.min() > 1
    assert last.time_s < 0.6
    assert not last.velocities_rad_s.any()
    command.advance(1.0)
    assert command.at_rest
    assert command.state[0] == pytest.approx(last.positions_rad)
