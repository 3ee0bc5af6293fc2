import numpy as np
import pytest

from benchmarks.tension import QUIET_M_S, PullTest, class_corners
from sim_bridge.plant.force_sensors import PlantTouch
from sim_bridge.world.rope import RopeMaterial

TYPICAL = RopeMaterial(length_m=0.5, diameter_m=0.006, modulus_pa=5e6, density_kg_m3=700)


@pytest.mark.parametrize("corner", range(8))
def test_every_rope_of_the_class_is_quiet_at_the_declared_tension(profile, corner):
    test = PullTest(profile, class_corners(profile)[corner], 0.5)
    most_n = profile.cell.rope.max_tension_n
    assert test.pull(most_n) < QUIET_M_S
    assert test.world.rope_tension_n() == pytest.approx(most_n, rel=0.02)


def test_the_same_check_catches_a_soft_rope_pulled_too_hard(profile):
    assert not PullTest(profile, class_corners(profile)[0], 1.2).pull(12.0) < QUIET_M_S


def test_the_grasp_breaks_away_at_coulombs_limit(profile):
    limit_n = 2 * 0.04 * profile.gripper.force_n
    test = PullTest(profile, TYPICAL, pad_friction=0.04)
    assert test.pull(0.9 * limit_n) < QUIET_M_S
    assert test.pull(1.1 * limit_n) > QUIET_M_S


def test_the_taxels_feel_the_least_grip_force_and_the_pull(profile):
    test = PullTest(profile, TYPICAL, pad_friction=0.8)
    test.pull(1.5)
    totals_n = PlantTouch(profile.touch, 0, test.world).read().force_n.sum(axis=(1, 2))
    assert totals_n[:, 0] == pytest.approx(20, rel=0.05)
    assert abs(totals_n[0, 1] - totals_n[1, 1]) == pytest.approx(1.5, abs=0.25)


def test_a_laid_rope_follows_its_curve(profile):
    rope = PullTest(profile, TYPICAL, 0.8).world.rope
    turn = np.linspace(0, 0.5 / np.hypot(0.1, 0.03), 26)
    helix_m = np.stack([2 + 0.1 * np.cos(turn), 0.1 * np.sin(turn), 0.2 + 0.03 * turn], axis=1)
    rope.lay(helix_m)
    assert rope.points_m() == pytest.approx(helix_m, abs=5e-4)
