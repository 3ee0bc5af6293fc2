"""A missed grasp says which of its conditions failed, with the figures."""

import math
from types import SimpleNamespace

import pytest

from skill_executor.steps.grasp_feel import confirm_grasp
from twinloop_types.estimates import ContactEstimate, Purchase
from twinloop_types.faults import FaultCode, FaultError


@pytest.mark.parametrize(
    ("gap_m", "speed_m_s", "normal_n", "cause"),
    [
        (0.001, 0, 9.0, "closed to 1.0 mm, with nothing between them"),
        (0.04, 0, 0.0, "closed to the 40.0 mm asked for, and nothing stopped them"),
        (0.08, 0.02, 0.0, "still moving, from 80.0 mm to 68.0 mm"),
        (0.052, 0, 0.3, r"stand at 52.0 mm, .* feel 0.3 N, and each must feel 5.0 N"),
        (0.052, 0, 9.0, "9.0 N on average, but each must feel 5.0 N"),
        (0.052, 0, math.nan, "sensor is silent"),
    ],
)
def test_the_failed_condition_is_named(profile, gap_m, speed_m_s, normal_n, cause):
    contact = ContactEstimate(0.0, Purchase.NONE, normal_n, 0.0, 0.0)
    context = SimpleNamespace(profile=profile, contact=contact)
    waiting = confirm_grasp(context, "cup", 0.6)

    def wait():
        for tick in range(40):
            context.now_s = now_s = tick / 50
            gaps_m = {"gap_m": gap_m - speed_m_s * now_s, "gap_command_m": 0.04}
            context.twin = SimpleNamespace(stamp_s=now_s, **gaps_m)
            next(waiting)

    with pytest.raises(FaultError, match=cause) as raised:
        wait()
    assert raised.value.fault.code is FaultCode.GRASP_MISSED
