"""A calibration in a profile: the fingerprint, the twin and the plant."""

from pathlib import Path

import numpy as np
import pytest

from hardware_profiles.fingerprint import differences, fingerprint
from hardware_profiles.loading import load_profile
from hardware_profiles.writing import profile_yaml
from sim_bridge.plant.scene import draw_cell
from sim_bridge.twin.model import TwinModel
from twinloop_types.errors import InputError
from twinloop_types.estimates import RopeEstimate, RopeSize

from support import edited

ROPE = (Path(__file__).parent / "format_1/rope.yaml").read_text()


@pytest.fixture
def site(tmp_path):
    def site(text=ROPE, name="rope.yaml", kind="rope"):
        (tmp_path / "fits").mkdir(exist_ok=True)
        (tmp_path / "fits" / name).write_text(text)
        path = tmp_path / "site.yaml"
        path.write_text(f"extends: ur5e_2f85\ncalibration:\n  {kind}: fits/{name}\n")
        return load_profile(str(path))

    return site


def test_its_values_change_the_fingerprint_and_its_names_do_not(profile, site, tmp_path):
    fitted = site()
    assert [each["key"] for each in differences(profile, fitted)] == ["name", "calibration.rope"]
    assert fingerprint(site(edited(ROPE, "shapes.csv", "b.csv"), "other")) == fingerprint(fitted)
    assert fingerprint(site(edited(ROPE, "0.045", "0.046"))) != fingerprint(fitted)
    (shown := tmp_path / "shown.yaml").write_text(profile_yaml(fitted))
    (tmp_path / "fits/rope.yaml").unlink()
    assert fingerprint(load_profile(str(shown))) == fingerprint(fitted) != fingerprint(profile)


def test_the_plant_draws_whole_plausible_sets_and_the_twin_takes_the_best(site):
    fitted = site()
    scenes = [draw_cell(fitted, seed, (0.9, 1.3)) for seed in range(1000, 1010)]
    drawn = {
        (round(each.rope.bending_stiffness_nm2, 9), each.rope.damping_s, each.pad_friction)
        for each in scenes
    }
    assert drawn == {(0.000186, 0.045, 0.65), (0.000207, 0.06, 0.75)}

    twin, points_m = TwinModel(fitted), np.linspace([0.3, 0, 0.003], [0.3, 0.5, 0.003], 100)
    size = RopeSize(length_m=0.5, diameter_m=0.0055)
    twin.sync_rope(
        RopeEstimate(stamp_s=0, points_m=points_m, visible=np.ones(100, bool), size=size)
    )
    model, rope = twin.world.model, twin.world.rope
    joint = model.joint(model.body("rope_9").jntadr[0])
    assert joint.stiffness[0] * rope.segment_m == pytest.approx(0.000196)
    assert joint.damping[0] / joint.stiffness[0] == pytest.approx(0.05)
    assert model.body("rope_9").mass[0] / rope.segment_m == pytest.approx(0.02)
    assert model.geom_friction[twin.robot.pads, 0] == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("old", "new", "kind", "named"),
    [
        ("format: 1", "format: 2", "rope", "Upgrade twinloop"),
        ("kind: rope", "kind: rope", "actuator", "twinloop calibrate actuator"),
        ("  damping_s", "  dampening_s", "rope", "dampening_s is unknown"),
        ("0.06, 0.75", "-0.06, 0.75", "rope", "damping_s must stay within"),
        ("0.06, 0.75", "0.75", "rope", "one value a parameter"),
        ("value: 0.7,", "value: 7,", "rope", "rope.yaml:7"),
    ],
)
def test_a_damaged_one_is_refused_with_both_places(site, old, new, kind, named):
    with pytest.raises(InputError, match=f"site.yaml:3: calibration.{kind}: .*{named}"):
        site(edited(ROPE, old, new), kind=kind)
