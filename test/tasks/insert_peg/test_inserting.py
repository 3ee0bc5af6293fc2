import shutil

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from qualification.batch import run_trial
from qualification.trial import TrialSpec
from sim_bridge.plant.errors import WORKSHOP
from skill_executor.packs.library import shipped_pack

from support import SEED, edited

pytestmark = pytest.mark.task("insert_peg")


def end_in_block_m(trial):
    peg, block = (trial["truth"]["entities"][name] for name in ("peg", "block"))
    apart_m = np.subtract(peg["position_m"], block["position_m"])
    return Rotation.from_quat(block["quat_xyzw"]).inv().apply(apart_m)


def test_the_peg_goes_home_gently_on_a_cell_that_is_not_as_declared(profile):
    trial = run_trial(profile, TrialSpec("insert_peg", SEED, plant=WORKSHOP))
    assert (trial["outcome"], trial["judged_success"]) == ("succeeded", True), trial["message"]
    assert end_in_block_m(trial) == pytest.approx([0, 0, 0.006], abs=0.00015)
    assert trial["truth"]["peak_contact_n"] < 20


def test_a_peg_that_is_too_large_is_drawn_back_and_not_claimed(profile, tmp_path):
    shutil.copytree(shipped_pack("insert_peg"), pack := tmp_path / "pack")
    peg = trimesh.load_mesh(pack / "peg.stl")
    peg.apply_scale([1.04, 1.04, 1]).export(pack / "peg.stl")
    text = edited((pack / "pack.yaml").read_text(), "retry_budget: 4", "retry_budget: 0")
    (pack / "pack.yaml").write_text(text)
    trial = run_trial(profile, TrialSpec(str(pack), SEED))
    assert trial["fault"] in ("hole_not_found", "jammed"), trial["message"]
    assert end_in_block_m(trial)[2] > 0.018
    assert trial["truth"]["peak_contact_n"] < 25
