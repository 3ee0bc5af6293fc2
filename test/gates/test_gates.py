import math

import pytest
import yaml

from hardware_profiles.loading import load_profile
from sim_bridge.gates import check
from sim_bridge.gates.contact import contact_gates
from sim_bridge.gates.elastic import elastica_sag
from sim_bridge.gates.gate import Answer, Gate, Rig
from sim_bridge.gates.readings import read
from sim_bridge.gates.specimens import ropes, softest
from sim_bridge.world.cell import World
from sim_bridge.world.robot import robot_spec
from sim_bridge.world.steppers import native

KINDS = "normal load,stick,slip,stopping,impact,buffers,cantilever,twist,stretch,breakaway,tension"


def written(folder, **changes):
    path = folder / "site.yaml"
    path.write_text(
        yaml.safe_dump({"format": 1, "extends": "ur5e_2f85", "name": "site", **changes})
    )
    return str(path)


def rope_fit(**values):
    parameters = {
        name: {"value": value, "range": [value] * 2, "searched": [0, 10], "identified": True}
        for name, value in values.items()
    }
    parameters = dict(sorted(parameters.items()))
    plausible = [[each["value"] for each in parameters.values()]]
    return {
        "format": 1,
        "kind": "rope",
        "coverage": 0.9,
        "parameters": parameters,
        "plausible": plausible,
    }


def test_every_kind_of_gate_passes_across_time_steps_and_can_fail(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, document = command("backend", "check", "native")
    gates = document["gates"]
    assert (status, [each["name"] for each in gates if not each["passed"]]) == (0, [])
    assert len({each["name"] for each in gates}) == len(gates)
    for each in gates:
        assert (abs(each["measured"] - each["expected"]) > each["tolerance"]) == each["coarse"]
    for kind in KINDS.split(","):
        rows = [each for each in gates if kind in each["name"].split(": ")[-2].split(",")[0]]
        steps_s = {each["timestep_s"] for each in rows if not each["coarse"]}
        assert steps_s == {0.004, 0.002, 0.001, 0.0005}
        assert any(each["coarse"] for each in rows)
    assert not (tmp_path / "MUJOCO_LOG.TXT").exists()


@pytest.mark.parametrize("name", sorted(set(check.shipped_profiles()) - {"ur5e_2f85"}))
def test_the_other_shipped_profiles_pass(name):
    """`failed_gates` relies on this, when it passes over gates that are the same as theirs."""
    jobs = check.profile_jobs(load_profile(name), native, finer=False)
    assert [str(row) for job in jobs for row in job() if not row.passed] == []


def test_another_back_end_is_refused(command):
    status, document = command("backend", "check", "bullet")
    assert status == 2
    assert "Use native or warp" in str(document)


def test_a_profile_is_told_which_setting_fails_and_what_would_pass(command, tmp_path):
    path = written(tmp_path, physics={"cone": "pyramidal", "impratio": 2}, camera=None, qos=None)
    status, document = command("profile", "check", path)
    assert (status, document["passed"], document["collisions"]) == (1, False, [])
    assert "coulomb stick" in document["failed_gates"][0]
    assert document["failed_gates"][0].endswith("It passes with physics.cone: elliptic.")


def test_too_much_tension_fails_until_the_step_is_divided(tmp_path):
    cell = {"anchor": {"max_tension_n": 8.0}}
    (failure,) = check.failed_gates(load_profile(written(tmp_path, cell=cell)))
    assert "physics.substeps: 2, or with cell.anchor.max_tension_n: 4.0" in failure
    finer = written(tmp_path, cell=cell, physics={"substeps": 2})
    assert check.failed_gates(load_profile(finer)) == []


def test_a_calibrated_rope_is_gated_as_it_was_fitted(tmp_path):
    fit = rope_fit(
        sag_length_m=0.05,
        mass_kg_m=0.01,
        bending_stiffness_nm2=1.5e-5,
        damping_s=0.03,
        pad_friction=0.6,
        twist_stiffness_nm2=1e-5,
    )
    profile = load_profile(written(tmp_path, calibration={"rope": fit}))
    rope = ropes(profile)["calibrated rope"]
    assert rope.bending_stiffness_nm2 == pytest.approx(1.5e-5)
    assert rope.mass_kg / rope.length_m == pytest.approx(0.01)
    (failure,) = check.failed_gates(profile)
    assert "valid tension, anchor limit, calibrated rope" in failure


def test_gates_that_a_shipped_profile_has_passed_are_not_run_again(tmp_path, monkeypatch):
    monkeypatch.setattr(check, "read", lambda *_: pytest.fail("a gate was run"))
    assert check.failed_gates(load_profile(written(tmp_path, control={"mode": "step"}))) == []


def test_a_profile_without_a_gripper_is_told_what_was_skipped(tmp_path):
    profile = load_profile(written(tmp_path, gripper=None, touch=None))
    assert "no gripper" in check.skipped(profile)["grasp breakaway and valid tension"]
    assert check.failed_gates(profile) == []


def test_a_back_end_with_the_wrong_friction_is_caught(profile):
    def slick(model, data):
        model.geom_friction[:, 0] *= 0.9
        return native(model, data)

    gate = next(each for each in contact_gates(profile) if each.name == "coulomb slip")
    assert not read(gate, Rig(profile, slick))[0].passed


def test_a_measurement_that_is_not_a_number_fails_whatever_the_tolerance(profile):
    gate = Gate("any", [Answer("value", 0, math.inf, "m")], lambda _: [math.nan])
    (row,) = read(gate, Rig(profile))
    assert not row.passed
    assert math.isfinite(row.measured)


def test_the_elastica_meets_beam_theory_and_a_hanging_string():
    assert elastica_sag(0.01) == pytest.approx(0.01 / 8, rel=1e-3)
    # Hanging, it loses (2 - √2) of the length √(EI / wL) to its bend at the clamp.
    assert 1 - elastica_sag(1e6) == pytest.approx((2 - math.sqrt(2)) / 1000, rel=0.01)


def test_a_models_least_mass_binds_the_robot_and_not_the_rope(profile, tmp_path):
    bounds = '<compiler boundmass="0.05" boundinertia="1e-5" '
    (tmp_path / "arm.xml").write_text(profile.model.read_text().replace("<compiler ", bounds))
    bounded, rope = load_profile(written(tmp_path, model="arm.xml")), softest(profile)
    world = World(bounded, rope=rope, pad_friction=1, table_friction=1)
    assert world.model.body_mass[world.rope.bodies].sum() == pytest.approx(rope.mass_kg)
    robot = robot_spec(bounded).compile()
    for name in ("body_mass", "body_inertia", "body_ipos", "body_iquat"):
        assert getattr(world.model, name)[: robot.nbody] == pytest.approx(getattr(robot, name))
