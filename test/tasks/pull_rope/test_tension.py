"""Stepping to a tension, against a spring, with play between the motors and the hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from twinloop_tasks.common.ropes.tension import Tension
from twinloop_types.geometry import IDENTITY

WAY = np.array([1.0, 0.0, 0.0])


class Spring:
    def __init__(self, profile, stiffness_n_m, play_m, pull_n):
        self.profile, self.stiffness_n_m, self.play_m = profile, stiffness_n_m, play_m
        self.hand_m = pull_n / stiffness_n_m
        self.twin = SimpleNamespace(cell_from_tool=IDENTITY.shifted((self.hand_m + play_m) * WAY))

    @property
    def contact(self):
        return SimpleNamespace(shear_n=self.hand_m * self.stiffness_n_m)

    def do(self, move):
        motor_m, self.twin.cell_from_tool = move.cell_from_tool.position_m[0], move.cell_from_tool
        self.hand_m = np.clip(self.hand_m, motor_m - self.play_m, motor_m)
        yield

    def pause(self, _):
        yield


@pytest.mark.parametrize("stiffness_n_m", [200, 700, 1300, 2000])
@pytest.mark.parametrize("from_n", [0.5, 3.9])
def test_the_pull_settles_through_play(profile, stiffness_n_m, from_n):
    spring = Spring(profile, stiffness_n_m, 0.0005, from_n)
    known_n_m = stiffness_n_m * (from_n > 3.5)  # It overshoots only after steps that showed this.
    for _ in Tension(tension_n=3.5)._adjust(
        spring, WAY, from_n, spring.twin.cell_from_tool, known_n_m
    ):
        assert spring.contact.shear_n < 4
    assert spring.contact.shear_n == pytest.approx(3.5, abs=0.06)
