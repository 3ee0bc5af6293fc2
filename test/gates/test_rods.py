"""Each of a rope's gates passes in `backend check`. These show that it can fail."""

import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from hardware_profiles.loading import load_profile
from sim_bridge.gates import check
from sim_bridge.gates.gate import Rig
from sim_bridge.gates.readings import read
from sim_bridge.gates.rods import RANGE, rod_gates
from sim_bridge.plant.scene import draw_cell
from sim_bridge.rods.chain import Chain
from sim_bridge.twin.model import TwinModel
from sim_bridge.world.rope import Rope, RopeMaterial
from twinloop_types.geometry import GRAVITY_M_S2

from support import write_profile

THIN, THICK = "0.3 m by 3 mm", "0.3 m by 12 mm"


def gate_of(kind, rope=THIN):
    return next(each for each in rod_gates(rope, RANGE[rope]) if each.name.startswith(kind))


def scaled(part, field, by):
    def change(experiment):
        whole = getattr(experiment, part) if part else experiment
        wrong = replace(whole, **{field: by * getattr(whole, field)})
        return replace(experiment, **{part: wrong}) if part else wrong

    return lambda experiment, step_s: Chain()(change(experiment), step_s)


@pytest.mark.parametrize(
    ("kind", "answer", "engine"),
    [
        ("set curve", 0, scaled("rope", "set_curve_rad_m", 0.95)),
        ("set curve", 0, scaled("rope", "set_twist_rad_m", 0)),
        ("ringing", 0, scaled("rope", "density_kg_m3", 1.1)),
        ("ringing", 1, scaled("rope", "damping_s", 1.15)),
        ("internal friction", 0, scaled("rope", "friction_rad_m", 0.9)),
        ("air", 0, scaled("rope", "drag_1_m", 0.9)),
        ("crossing", 0, scaled("rope", "diameter_m", 0.8)),
        ("crossing", 1, scaled("", "self_friction", 0.9)),
        ("pinch", 1, scaled("pinch", "force_n", 0.9)),
    ],
)
def test_a_property_that_is_a_little_off_is_caught(profile, kind, answer, engine):
    assert not read(gate_of(kind), Rig(profile, engine=engine))[answer].passed


def test_a_thin_rope_does_not_bear_20_n_unless_it_is_steadied(profile, monkeypatch):
    monkeypatch.setattr(Rope, "steady", lambda *_: None)
    assert not read(gate_of("tension"), Rig(profile))[0].passed


def test_a_class_gets_what_it_declares_and_is_then_valid_to_20_n(profile, tmp_path):
    rope = "{max_tension_n: 20, segments: 30, axial_stiffness_n: 2000}"
    strong = load_profile(write_profile(tmp_path, f"cell: {{rope: {rope}}}"))
    assert check.failed_gates(strong) == []
    plain, twin = (TwinModel(each).world for each in (profile, strong))
    assert twin.model.nv - plain.model.nv == 4 * 29 - 2 * 24
    drawn = draw_cell(strong, 0, (1, 1)).rope
    assert (drawn.segments, drawn.axial_stiffness_n) == (30, 2000)
    assert not plain.model.dof_armature[-48:].any()


def test_a_rope_that_is_resized_in_place_falls_through_the_air_as_it_should(profile):
    world = TwinModel(profile).world
    thin = RopeMaterial(
        length_m=0.4, diameter_m=0.005, modulus_pa=5e6, density_kg_m3=600, drag_1_m=2.0
    )
    world.rope.resize(thin)
    world.set_aside(world.rope.bodies, False)
    world.rope.lay(np.array([[3, 0, 50.0], [3.4, 0, 50]]))
    heights_m = []
    for _ in range(500):
        world.step()
        heights_m.append(world.rope.centres_m()[:, 2].mean())
    assert (heights_m[-2] - heights_m[-1]) / 0.002 == pytest.approx((GRAVITY_M_S2 / 2) ** 0.5, 0.01)


def test_the_twin_takes_on_a_short_thick_rope_without_strain_and_with_its_own_twist(tmp_path):
    rope = "{length_m: [0.3, 1.0], diameter_m: [0.005, 0.012], segments: 40, twists: true}"
    twin = TwinModel(load_profile(write_profile(tmp_path, f"cell: {{rope: {rope}}}")))
    points_m = np.linspace([0.4, -0.2, 0.005], [0.4, 0.15, 0.005], 30)
    size = SimpleNamespace(length_m=0.35, diameter_m=0.01)
    twin.sync_rope(
        SimpleNamespace(points_m=points_m, size=size, visible=np.ones(30, bool), found=True)
    )
    twin.world.step()
    assert twin.world.rope_tension_n() < 0.1
    _, bending, twisting = twin.world.model.jnt_stiffness[
        twin.world.model.body("rope_1").jntadr[0] :
    ][:3]
    assert twisting / bending == pytest.approx(2 / 3)


@pytest.mark.skipif(
    not os.environ.get("TEST_NEWTON"), reason="set TEST_NEWTON=1; its kernels take long to compile"
)
def test_newton_twists_as_it_should_and_drops_no_contact_in_silence(profile):
    from sim_bridge.rods.vbd import Vbd

    assert read(gate_of("twist", THICK), Rig(profile, engine=Vbd()))[0].passed
    roomy, cramped = (
        read(gate_of("pinch", THICK), Rig(profile, engine=Vbd(contacts_each=each)))[0]
        for each in (64, 1)
    )
    assert (roomy.trouble, cramped.trouble) == (None, "the contact buffer was full")
