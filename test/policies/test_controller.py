"""The exported controller, in one process. test/ros/test_policies.py runs its node."""

import re
import sys
from importlib.metadata import files
from pathlib import Path

import numpy as np
import pytest

from hardware_profiles.loading import load_profile
from skill_executor.packs.library import open_bundle

from learned import GOAL_RAD, HOME_RAD, reaching_onnx, write_onnx_pack, write_policy_pack
from support import Rig, edited


@pytest.fixture
def export(command, tmp_path, blind):
    def export(model=None, arguments="for_s: 1.5"):
        pack = write_onnx_pack(tmp_path / "pack", model, arguments=arguments)
        (pack / "evidence").mkdir()
        (pack / "evidence/old.json").write_text("{}")
        status, made = command(
            "policy", "export", pack, "--out", tmp_path / "out", "--profile", blind
        )
        assert status == 0, made
        return made

    return export


def test_it_has_a_campaign_of_its_own_and_no_executor_runs_it(command, export, blind, tmp_path):
    made = export()
    bundle = open_bundle(made["pack"])
    assert made["pack_hash"] == bundle.pack_hash != open_bundle(str(tmp_path / "pack")).pack_hash
    assert sorted(bundle.files) == ["pack.yaml", "policy.onnx"]
    _, found = command(
        "qualify", "start", made["pack"], "--name=one", "--trials=1", "--profile", blind
    )
    assert (found["skill"], found["successes"], found["shield"]) == ("reach_controller", 1, None)
    rig = Rig(load_profile(blind))
    assert rig.run_skill(made["pack"]).fault.code == "profile_unfit"
    assert rig.arm_rad == pytest.approx(HOME_RAD, abs=1e-3)
    assert not {"mujoco", "mink"} & {
        *(tmp_path / "out/requirements.txt").read_text().replace("==", " ").split()
    }


def test_it_keeps_to_a_joints_range_and_speed(export, run):
    trial = run(export(reaching_onnx(GOAL_RAD - np.eye(6)[5] * 9), "for_s: 13")["pack"])
    assert -2 * np.pi < trial["joints_rad"][:, 5].min() < -6.2
    assert np.abs(np.diff(trial["joints_rad"], axis=0)).max() / 0.02 < 1.05


def test_it_brakes_on_a_force(export, run):
    trial = run(
        export(reaching_onnx(HOME_RAD + np.eye(6)[1] * 1.0), "for_s: 8, speed: 0.3")["pack"]
    )
    assert (trial["outcome"], trial["fault"]) == ("failed", "force_limit")
    assert np.ptp(trial["joints_rad"][-3:], axis=0).max() < 5e-4


def test_a_run_that_ends_off_the_mark_has_failed(export, run):
    trial = run(export(reaching_onnx(HOME_RAD), "for_s: 0.3")["pack"])
    assert (trial["outcome"], trial["fault"]) == ("failed", "not_verified")


def test_what_needs_the_twin_is_not_exported(command, tmp_path):
    served, scripted = (
        write_policy_pack(tmp_path / "served"),
        write_onnx_pack(tmp_path / "scripted"),
    )
    text = (scripted / "pack.yaml").read_text()
    (scripted / "pack.yaml").write_text(
        edited(text, "procedure: [", "procedure: [{step: go_home}, ")
    )
    touching = write_onnx_pack(tmp_path / "touching", arguments="for_s: 1, touching: [table]")
    for pack, cause in (
        (served, "is served"),
        (scripted, "other steps"),
        (touching, "cannot yield"),
        (write_onnx_pack(tmp_path / "light", rest="limits: {max_load_n: 4}"), "under 6 N"),
        (write_onnx_pack(tmp_path / "pull", rest="limits: {max_pull_n: 4}"), "max_pull_n"),
    ):
        status, found = command("policy", "export", pack, "--out", tmp_path / "out")
        assert (status, cause in found["error"]) == (2, True), found


def test_its_requirements_bring_every_library_that_its_node_imports(export):
    folder = Path(export(reaching_onnx(), "for_s: 1")["folder"])
    names = [line.partition("==")[0] for line in (folder / "requirements.txt").read_text().split()]
    brought = {re.split(r"[./]", str(file))[0] for name in names for file in files(name)}
    imported = {
        found
        for source in folder.glob("src/**/*.py")
        for found in re.findall(
            r"^(?:import|from) (\w+)[\w.]*(?: import | as |$)", source.read_text(), re.M
        )
    }
    own = {each.name for each in (folder / "src").iterdir()}
    others = imported - brought - own - sys.stdlib_module_names
    assert {
        each for each in others if not re.search(r"^rcl|_(msgs|srvs|interfaces)$", each)
    } == set()
