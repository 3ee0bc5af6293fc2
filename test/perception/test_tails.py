"""A rope's slide along itself, from made-up estimates of a straight rope along x."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from perception_bridge.touch.tails import Tails
from twinloop_types.estimates import RopeEstimate, RopeSize
from twinloop_types.geometry import Pose

LATENCY_S = 0.1


def straight(tip_m, stamp_s, length_m=0.5):
    return RopeEstimate(
        stamp_s=stamp_s,
        points_m=np.linspace([tip_m, 0, 0], [tip_m + length_m, 0, 0], 100),
        visible=np.ones(100, bool),
        sigma_m=np.full(100, 0.0007),
        size=RopeSize(length_m=length_m, diameter_m=0.006),
        registered=True,
    )


def noticed_s(slide_m=0.0, speed_m_s=0.0, later=lambda rope: rope, gap_m=0.006, eased=False):
    """The rope is held 7 cm from its tip. At 1 s it slides, and its estimates change by `later`."""
    tails, random = Tails(), np.random.default_rng(0)
    for tick in range(100):
        now_s = tick * 0.02
        tool = Pose(np.array([speed_m_s * now_s, 0, 0]), np.eye(3))
        twin = SimpleNamespace(cell_from_tool=tool, gap_m=gap_m)
        tails.follow(twin, now_s, gripping=not (eased and 0.9 < now_s < 1.1))
        if tick % 3 == 0:
            taken_s = now_s - random.uniform(0, LATENCY_S)
            tip_m = speed_m_s * taken_s - 0.07 + slide_m * (taken_s > 1) + random.normal(0, 5e-4)
            rope = straight(tip_m, now_s - LATENCY_S)
            tails.observe(later(rope) if taken_s > 1 else rope)
        if tails.slid:
            return now_s
    return None


def hidden(end):
    return lambda rope: replace(rope, visible=np.arange(100) != end)


def turned_round(rope):
    return replace(rope, points_m=rope.points_m[::-1])


def looped(rope):
    """Its far end comes back across the fingers."""
    back_m = np.linspace([0.3, 0.05, 0], [-0.03, -0.005, 0], 40)
    return replace(rope, points_m=np.vstack([np.add(rope.points_m[:60], [0, 0.002, 0]), back_m]))


@pytest.mark.parametrize(
    "case",
    [
        {"slide_m": 0.007},
        {"slide_m": -0.007},
        {"slide_m": 0.007, "later": hidden(99)},
        {"slide_m": 0.007, "later": turned_round},
        {"slide_m": 0.045, "speed_m_s": 0.18},
    ],
)
def test_a_slide_is_noticed_within_the_latency_and_three_images(case):
    assert 1 < noticed_s(**case) < 1 + LATENCY_S + 0.19


@pytest.mark.parametrize(
    "case",
    [
        pytest.param({"slide_m": 0.002}, id="seats itself"),
        pytest.param({"speed_m_s": 0.25}, id="carried, and seen late"),
        pytest.param({"later": turned_round}, id="ends swapped"),
        pytest.param({"later": looped}, id="two strands"),
        pytest.param({"later": lambda rope: RopeEstimate(stamp_s=rope.stamp_s)}, id="not found"),
        pytest.param({"later": lambda r: straight(-0.076, r.stamp_s, 0.512)}, id="length revised"),
        pytest.param({"slide_m": 0.02, "later": hidden(0)}, id="tip only predicted"),
        pytest.param({"slide_m": 0.02, "gap_m": 0.03}, id="something else is held"),
        pytest.param({"slide_m": 0.02, "eased": True}, id="let run on purpose"),
    ],
)
def test_no_slide_is_reported(case):
    assert noticed_s(**case) is None


@pytest.mark.parametrize(("slide_m", "slid"), [(0.0, False), (0.007, True)])
def test_what_drifts_on_the_way_is_forgiven_and_a_slide_at_the_new_place_is_not(slide_m, slid):
    tails = Tails()
    for tick in range(60):
        now_s, up_m = tick / 15, np.interp(tick, [10, 30], [0, 0.1])
        tool = Pose(np.array([0, 0, up_m]), np.eye(3))
        tails.follow(SimpleNamespace(cell_from_tool=tool, gap_m=0.006), now_s, gripping=True)
        rope = straight(-0.07 + 0.07 * up_m - slide_m * (tick > 45), now_s)
        tails.observe(replace(rope, points_m=rope.points_m + tool.position_m))
        assert tick > 45 or not tails.slid
    assert tails.slid is slid
