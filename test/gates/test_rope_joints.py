from dataclasses import replace

import mujoco
import numpy as np
import pytest

from sim_bridge.world.rope import Rope, RopeMaterial, add_rope

PLAIN = RopeMaterial(length_m=0.5, diameter_m=0.006, modulus_pa=5e6, density_kg_m3=700)
TWISTING = replace(PLAIN, twist_stiffness_nm2=2e-4)
STRETCHING = replace(PLAIN, axial_stiffness_n=140.0)
KINDS = [PLAIN, TWISTING, STRETCHING, replace(TWISTING, axial_stiffness_n=140.0)]


def compiled(material):
    spec = mujoco.MjSpec()
    add_rope(spec, material, (0, 0, 0))
    model = spec.compile()
    return model, Rope(model, mujoco.MjData(model))


@pytest.mark.parametrize("material", KINDS)
def test_a_laid_rope_follows_its_curve(material):
    _, rope = compiled(material)
    turn = np.linspace(0, 0.5 / np.hypot(0.1, 0.03), 26)
    helix_m = np.stack([2 + 0.1 * np.cos(turn), 0.1 * np.sin(turn), 0.2 + 0.03 * turn], axis=1)
    rope.lay(helix_m)
    assert rope.points_m() == pytest.approx(helix_m, abs=5e-4)


@pytest.mark.parametrize("material", KINDS)
def test_a_resized_rope_has_the_joints_of_one_compiled_so(material):
    other = replace(material, length_m=0.4, diameter_m=0.005, damping_s=0.05)
    (model, rope), (wanted, _) = compiled(material), compiled(other)
    rope.resize(other)
    for name in ("jnt_stiffness", "jnt_pos", "dof_damping", "body_mass", "body_pos"):
        assert getattr(model, name) == pytest.approx(getattr(wanted, name))


def test_resizing_cannot_swap_twist_for_stretch():
    with pytest.raises(ValueError, match="compiled"):
        compiled(TWISTING)[1].resize(STRETCHING)
