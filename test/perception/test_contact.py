from types import SimpleNamespace

import numpy as np
import pytest

from perception_bridge.touch.observer import ContactObserver
from twinloop_types.estimates import Purchase
from twinloop_types.geometry import Pose
from twinloop_types.motion import TwinMode
from twinloop_types.signals import Touch, Wrench


class Hand:
    """Feeds the observer made-up readings."""

    def __init__(self, profile):
        self.observer, self.mass_kg, self.now_s = (
            ContactObserver(profile),
            profile.wrist.tool_mass_kg,
            0,
        )
        self.feel(normal_n=0, gap_m=0.08, command_m=0.08)

    def feel(
        self, *, normal_n=20, row=5, gap_m=0.005, command_m=0.001, pull_n=0, roll=np.pi, ticks=15
    ):
        tool = Pose.from_rpy((0, 0, 0), (roll, 0, 0))
        twin = SimpleNamespace(
            mode=TwinMode.MOVING, cell_from_tool=tool, gap_m=gap_m, gap_command_m=command_m
        )
        taxels = np.zeros((2, 7, 4, 3))
        taxels[:, row, :, 0] = normal_n / 4
        offset_n = np.array([2.0, -1, 3])
        force_n = tool.rotation.T @ [pull_n, 0, -9.81 * self.mass_kg] + offset_n
        for _ in range(ticks):
            self.now_s += 0.02
            self.observer.observe_touch(Touch(taxels), self.now_s)
            for _ in range(10):
                self.observer.observe_wrench(Wrench(force_n, np.zeros(3)), self.now_s)
            estimate = self.observer.update(twin, self.now_s)
        return estimate


@pytest.fixture
def hand(profile):
    return Hand(profile)


def test_pads_that_squeeze_each_other_hold_nothing(hand):
    assert hand.feel(gap_m=0.0009).purchase is Purchase.NONE


def test_fingers_stuck_apart_hold_nothing(hand):
    assert hand.feel(normal_n=0).purchase is Purchase.NONE


def test_letting_go_on_purpose_is_no_loss(hand):
    assert hand.feel().purchase is Purchase.HELD
    assert hand.feel(normal_n=0, command_m=0.03).purchase is Purchase.NONE


@pytest.mark.parametrize("change", [{"normal_n": 0}, {"gap_m": 0.001}], ids=["touch", "fingers"])
def test_a_rope_that_leaves_is_lost_at_once_and_until_the_next_grasp(hand, change):
    hand.feel()
    assert hand.feel(**change, ticks=1).purchase is Purchase.LOST
    assert hand.feel().purchase is Purchase.LOST


def test_pressure_that_wanders_is_a_slip(hand):
    hand.feel()
    assert hand.feel(row=6, ticks=1).purchase is Purchase.SLIPPING


def test_a_wrist_load_that_collapses_is_a_slip(hand):
    hand.feel()
    pulling = hand.feel(pull_n=10)
    assert (pulling.purchase, pulling.wrist_load_n) == (Purchase.HELD, pytest.approx(10, abs=0.1))
    assert hand.feel(pull_n=1, ticks=5).purchase is Purchase.SLIPPING


def test_the_tools_weight_is_no_load_however_the_wrist_turns(hand):
    assert hand.feel(normal_n=0, command_m=0.08, roll=np.pi / 2).wrist_load_n < 0.05


def test_unreadable_sensors_leave_the_estimate_old(hand):
    before_s = hand.now_s
    assert hand.feel(normal_n=np.nan).stamp_s == before_s
