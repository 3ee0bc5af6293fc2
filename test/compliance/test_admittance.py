import math
from collections import deque

import numpy as np
import pytest

from sim_bridge.twin.admittance import Admittance, own_delay_s, stable_damping
from sim_bridge.twin.servo_delay import ServoDelay
from twinloop_types.faults import FaultError

STEEL_N_M, STEP_S, Z = 2e5, 0.001, np.eye(6)[2]


def gains(stiffness, damping):
    return np.where(Z, stiffness, math.inf), damping * Z


def chosen(profile, stiffness, damping):
    compliance, delay_s = np.eye(6) / STEEL_N_M, profile.control.servo_delay_s
    return stable_damping(profile, compliance, *gains(stiffness, damping), delay_s, holding=False)


def growth(profile, stiffness, damping):
    """Of a disturbance, against a wall behind a pure delay."""
    steps = round((own_delay_s(profile) + profile.control.servo_delay_s) / STEP_S)
    late_m, sizes_m = deque([1e-6] * steps, steps), []
    for _ in range(6000):
        speed_m_s = -(STEEL_N_M * late_m[0] + stiffness * late_m[-1]) / damping
        late_m.append(late_m[-1] + speed_m_s * STEP_S)
        sizes_m.append(abs(late_m[-1]))
    return max(sizes_m[-1000:]) / max(sizes_m[1000:2000])


@pytest.mark.parametrize("stiffness", [0, 5e4, 1.2e5])
def test_just_the_gains_that_would_be_unstable_are_refused(profile, stiffness):
    with pytest.raises(FaultError, match="would be unstable") as raised:
        chosen(profile, stiffness, 1)
    least = float(raised.value.fault.message.split("at least ")[1].split(",")[0])
    assert growth(profile, stiffness, 0.93 * least) > 1 > growth(profile, stiffness, 1.07 * least)
    assert chosen(profile, stiffness, 1.07 * least)[2, 2] == 1.07 * least


def test_the_twins_own_choice_is_stable_even_with_no_lead(profile):
    assert growth(profile, 0, chosen(profile, 0, 0)[2, 2]) < 1


def test_a_spring_yields_by_force_over_stiffness_and_a_rigid_axis_not_at_all():
    law = Admittance(gains(1000, 0)[0], 100 * np.eye(6), np.zeros(6))
    for _ in range(200):
        law.step(np.full(6, -2.0), 0.02, 0)
    assert law.offset == pytest.approx(0.002 * Z)


def test_the_servos_delay_is_measured_whatever_was_declared():
    delay, times_s = ServoDelay(0.06), np.arange(0, 3, 0.02)
    for time_s in times_s:
        command, speed, measured = np.sin([time_s, time_s + math.pi / 2, time_s - 0.025])[:, None]
        delay.observe(command, speed, measured, 0.02)
    assert delay.delay_s == pytest.approx(0.025, abs=0.001)
