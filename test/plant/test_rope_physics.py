import pytest

from sim_bridge.gates.grasp import QUIET_M_S, PullTest
from sim_bridge.gates.specimens import class_corners
from sim_bridge.plant.force_sensors import PlantTouch
from sim_bridge.world.rope import RopeMaterial

TYPICAL = RopeMaterial(length_m=0.5, diameter_m=0.006, modulus_pa=5e6, density_kg_m3=700)


@pytest.mark.parametrize("corner", range(8))
def test_every_rope_of_the_class_is_quiet_at_the_declared_tension(profile, corner):
    test = PullTest(profile, class_corners(profile)[corner], 0.5)
    most_n = profile.cell.rope.max_tension_n
    assert test.pull(most_n) < QUIET_M_S
    assert test.world.rope_tension_n() == pytest.approx(most_n, rel=0.02)


def test_the_taxels_feel_the_least_grip_force_and_the_pull(profile):
    test = PullTest(profile, TYPICAL, pad_friction=0.8)
    test.pull(1.5)
    totals_n = PlantTouch(profile.touch, 0, test.world).read().force_n.sum(axis=(1, 2))
    assert totals_n[:, 0] == pytest.approx(20, rel=0.05)
    assert abs(totals_n[0, 1] - totals_n[1, 1]) == pytest.approx(1.5, abs=0.25)
